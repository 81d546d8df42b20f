FROM python:3.13-slim AS build
WORKDIR /source
COPY . .
RUN python -m venv /opt/pickwell \
    && /opt/pickwell/bin/pip install --no-cache-dir -c constraints.txt .

FROM python:3.13-slim
# Like /tmp, /data suits whichever user the platform runs the image as.
RUN useradd --create-home --uid 10001 pickwell && install -d -m 1777 /data
COPY --from=build /opt/pickwell /opt/pickwell
# Off loopback, the first start makes an admin key and prints it once.
ENV PATH=/opt/pickwell/bin:$PATH \
    PICKWELL_HOST=0.0.0.0 \
    PICKWELL_PORT=8000 \
    PICKWELL_DATA_DIR=/data \
    XDG_CACHE_HOME=/data/cache
USER 10001
WORKDIR /data
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=3s --start-period=60s \
    CMD python -c "import http.client as h, os; c = h.HTTPConnection('127.0.0.1', os.environ['PICKWELL_PORT']); c.request('GET', '/healthz'); assert c.getresponse().status == 200"
CMD ["pickwell", "serve"]
