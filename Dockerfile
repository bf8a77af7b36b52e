FROM python:3.14-slim

RUN apt-get update \
    && apt-get install -y --no-install-recommends fonts-noto-cjk fonts-noto-core git libgomp1 \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 1000 analyst

WORKDIR /opt/outbreaklab
COPY pyproject.toml constraints.txt .python-version README.md LICENSE ./
COPY scripts/setup scripts/
COPY conf conf
COPY src src
RUN PIP_NO_CACHE_DIR=1 scripts/setup

ENV PATH=/opt/outbreaklab/.venv/bin:$PATH
USER analyst
WORKDIR /home/analyst
ENTRYPOINT ["outbreaklab"]
CMD ["--help"]
