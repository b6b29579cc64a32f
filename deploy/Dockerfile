# From the top of the repository: docker build --file deploy/Dockerfile --tag skysieve .
FROM python:3.11-slim AS build
COPY pyproject.toml README.md LICENSE /source/
COPY skysieve /source/skysieve
COPY deploy/kafka/run /source/deploy/kafka/run
RUN python -m venv /opt/skysieve && /opt/skysieve/bin/pip install --no-cache-dir /source

FROM python:3.11-slim
RUN useradd --uid 10001 --create-home --home-dir /var/lib/skysieve skysieve
COPY --from=build /opt/skysieve /opt/skysieve
ENV PATH=/opt/skysieve/bin:$PATH
USER 10001
# The home folder takes all that is written: an SQLite store, the archive, catalogues and compiled kernels.
WORKDIR /var/lib/skysieve
VOLUME /var/lib/skysieve
ENTRYPOINT ["skysieve"]
CMD ["run"]
