FROM python:3.13-slim

COPY . /src
RUN pip install --no-cache-dir --constraint /src/constraints.txt '/src[mcp,pydantic-ai]' \
    && rm -r /src \
    && useradd --create-home signoff

# Mount or copy your agents file, and the modules that it imports, into /app.
USER signoff
WORKDIR /app
EXPOSE 3000
HEALTHCHECK --start-period=30s \
    CMD ["python", "-c", "import urllib.request; urllib.request.urlopen('http://127.0.0.1:3000/healthz')"]
ENTRYPOINT ["signoff"]
CMD ["serve", "agents.py", "--host", "0.0.0.0"]
