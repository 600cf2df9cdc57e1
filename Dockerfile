# For a mirror, pass the two images by their full names.
ARG PYTHON_IMAGE=python:3.11.9-slim-bookworm
ARG NODE_IMAGE=node:22.11.0-bookworm-slim

FROM ${NODE_IMAGE} AS node

FROM ${PYTHON_IMAGE} AS build
WORKDIR /build
COPY requirements/runtime.txt .
RUN python -m venv /opt/sealane \
 && /opt/sealane/bin/pip install --no-cache-dir --no-deps -r runtime.txt
COPY pyproject.toml README.md LICENSE ./
COPY src src
RUN /opt/sealane/bin/pip install --no-cache-dir --no-deps .

# Sealane's own catalog pins each tool. Pulumi's language hosts lie beside it.
ARG SEALANE_CONDA_CHANNEL
ARG SEALANE_PULUMI_MIRROR
ENV SEALANE_CACHE_DIR=/build/cache SEALANE_PULUMI_SOURCE=archive
RUN set -e; mkdir /opt/tools; \
    for tool in helm kustomize kubectl sops; do \
      path=$(/opt/sealane/bin/sealane tools path "$tool"); cp "$path" /opt/tools/; \
    done; \
    path=$(/opt/sealane/bin/sealane tools path pulumi); cp -R "$(dirname "$path")"/. /opt/tools/; \
    chmod -R a+rX /opt/tools

FROM ${PYTHON_IMAGE}
RUN apt-get update \
 && apt-get install --yes --no-install-recommends ca-certificates git openssh-client tini \
 && rm -rf /var/lib/apt/lists/* \
 && groupadd --gid 65532 sealane \
 && useradd --uid 65532 --gid 65532 --create-home --home-dir /home/sealane sealane
COPY --from=node /usr/local/bin/node /usr/local/bin/node
COPY --from=node /usr/local/lib/node_modules /usr/local/lib/node_modules
COPY --from=build /opt/tools /opt/tools
COPY --from=build /opt/sealane /opt/sealane
RUN ln -s ../lib/node_modules/npm/bin/npm-cli.js /usr/local/bin/npm \
 && ln -s ../lib/node_modules/npm/bin/npx-cli.js /usr/local/bin/npx \
 && ln -s /opt/sealane/bin/sealane /usr/local/bin/sealane
ENV PATH=/opt/tools:$PATH HOME=/home/sealane PULUMI_SKIP_UPDATE_CHECK=true
USER 65532:65532
WORKDIR /home/sealane
# tini reaps the plugins that a killed Pulumi leaves behind.
ENTRYPOINT ["tini", "--", "sealane"]
CMD ["operator"]
