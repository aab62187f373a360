// Numbers and names as people read them. A missing figure is a dash, never zero.

function formatter(options) {
  const { format } = new Intl.NumberFormat("en", { signDisplay: "negative", ...options });
  return (value) => (Number.isFinite(value) ? format(value).replace("-", "−") : "–");
}

export const count = formatter({ maximumFractionDigits: 0 });
export const compact = formatter({ notation: "compact", maximumSignificantDigits: 3 });
export const fixed = formatter({ minimumFractionDigits: 3, maximumFractionDigits: 3 });
export const brief = formatter({ minimumFractionDigits: 2, maximumFractionDigits: 2 });

/** Three decimals, or three digits of a value that is too small for that. */
export const figure = formatter({
  maximumFractionDigits: 3,
  maximumSignificantDigits: 3,
  roundingPriority: "morePrecision",
});

export function bytes(value) {
  if (value === null) return "–";
  const units = ["B", "kB", "MB", "GB", "TB"];
  const power = Math.min(units.length - 1, Math.floor(Math.log10(Math.max(1, value)) / 3));
  return `${compact(value / 1000 ** power)} ${units[power]}`;
}

export function duration(seconds) {
  if (seconds < 1) return `${count(seconds * 1000)} ms`;
  return seconds < 1000 ? `${compact(seconds)} s` : `${compact(seconds / 3600)} h`;
}

export const nameOf = ({ id, label }) => label ?? id;

export const clipped = (text, most) => (text.length > most ? `${text.slice(0, most - 1)}…` : text);
