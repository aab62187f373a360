"""Logging each record of a Kafka partition once, however often it is delivered.

Redis keeps the spans of offsets that are logged. A topic that is deleted and made again reuses its
offsets, so a span counts only if Kafka still has the records that it begins and ends with.
"""

import logging
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise

from streamsim.kafka.records import Record
from streamsim.store.sources import WRITE_BYTES, Content, Source, Span, size_bytes

log = logging.getLogger("streamsim")


class Partition:
    def __init__(self, label: str, source: Source, fetch: Callable[[int], Record | None]) -> None:
        """`fetch` gives the first record that Kafka now has at or after an offset."""
        self.label = label
        self._source = source
        self._fetch = fetch
        self._previous: int | None = None
        """The offset of the last record that was logged or skipped."""
        self._verdicts: dict[Span, bool] = {}
        self._skipping = False

    def log(
        self, records: Sequence[Record], parse: Callable[[Record], Content], decimals: int
    ) -> None:
        """Log those of these records, as they were delivered, that are not in the log yet."""
        for remaining in _rising(records):
            if self._previous is not None and remaining[0].offset <= self._previous:
                self._previous, self._verdicts = None, {}  # it may be another topic by now
            while remaining:
                if done := self._advance(remaining, parse, decimals):
                    self._previous, remaining = remaining[done - 1].offset, remaining[done:]

    def _advance(
        self, records: Sequence[Record], parse: Callable[[Record], Content], decimals: int
    ) -> int:
        """Skip or log the first few records. Returns how many: none if another consumer wrote."""
        offset = records[0].offset
        self._verdicts = {span: self._counts(span) for span in self._source.spans}
        spans = [span for span, counts in self._verdicts.items() if counts]
        for span in spans:
            if span.first <= offset <= span.last:
                return self._skip(_up_to(records, span.last))
        if later := [span.first for span in spans if span.first > offset]:
            records = _up_to(records, min(later) - 1)
        contents = _one_write(map(parse, records))
        index, span = self._span_for(records[0], records[len(contents) - 1], spans)
        if not self._source.append(contents, decimals, index, span):
            return 0
        self._verdicts[span], self._skipping = True, False
        return len(contents)

    def _skip(self, records: Sequence[Record]) -> int:
        if not self._source.confirm():
            return 0
        if not self._skipping:
            log.info("Kafka %s@%d: skipping what is already logged", self.label, records[0].offset)
        self._skipping = True
        return len(records)

    def _counts(self, span: Span) -> bool:
        """Whether a span is of the topic that has this name now. In doubt, it is not."""
        if span in self._verdicts:
            return self._verdicts[span]
        recognised = False
        for offset, checksum in (span.last, span.last_checksum), (span.first, span.first_checksum):
            record = self._fetch(offset)
            if record is None or (record.offset == offset and record.checksum != checksum):
                return False
            # A later record means that retention or compaction has removed this one.
            recognised |= record.offset == offset
        return recognised

    def _span_for(self, first: Record, last: Record, spans: Sequence[Span]) -> tuple[int, Span]:
        """The span that these records continue or begin, and its index among the source's."""
        stored = self._source.spans
        before = max((span for span in spans if span.last < first.offset), default=None)
        if before and self._follows(before.last, first):
            extended = before._replace(last=last.offset, last_checksum=last.checksum)
            return stored.index(before), extended
        unused = (index for index, span in enumerate(stored) if span not in spans)
        begun = Span(first.offset, first.checksum, last.offset, last.checksum)
        return next(unused, len(stored)), begun

    def _follows(self, offset: int, record: Record) -> bool:
        """Whether a record is the next after an offset. Transactions and compaction leave gaps."""
        return offset in (record.offset - 1, self._previous) or self._fetch(offset + 1) == record


def _rising(records: Sequence[Record]) -> Iterator[Sequence[Record]]:
    """Split where the offsets fall back, as after a rebalance."""
    falls = [at for at in range(1, len(records)) if records[at].offset <= records[at - 1].offset]
    return (records[start:end] for start, end in pairwise([0, *falls, len(records)]))


def _up_to(records: Sequence[Record], offset: int) -> Sequence[Record]:
    return records[: bisect_right(records, offset, key=lambda record: record.offset)]


def _one_write(contents: Iterator[Content]) -> list[Content]:
    taken, total_bytes = [], 0
    for content in contents:
        taken.append(content)
        total_bytes += size_bytes(content)
        if total_bytes >= WRITE_BYTES:
            break
    return taken
