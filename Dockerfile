FROM python:3.12-slim

# Kernels are compiled for a fixed processor level, so that the cache built here is used on any
# machine. Otherwise each new container would compile for 20 seconds before its first event.
ENV NUMBA_CACHE_DIR=/home/streamsim/kernels NUMBA_CPU_NAME=generic PYTHONUNBUFFERED=1

WORKDIR /source
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY streamsim streamsim
RUN pip install --no-cache-dir -c constraints.txt . && useradd --create-home --uid 10001 streamsim

USER 10001
WORKDIR /home/streamsim
RUN python -m streamsim.engine.warmup

EXPOSE 8000
ENTRYPOINT ["streamsim"]
CMD ["--help"]
