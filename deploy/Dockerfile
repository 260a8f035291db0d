FROM node:22-bookworm AS build
WORKDIR /opt/duet
COPY . .
RUN npm ci && npm prune --omit=dev --ignore-scripts

FROM node:22-bookworm-slim
RUN apt-get update \
  && apt-get install --yes --no-install-recommends bubblewrap ca-certificates git \
  && rm -rf /var/lib/apt/lists/* \
  && install --directory --owner node /var/lib/duet
# Not under /usr, which sandboxed commands can read.
COPY --from=build /opt/duet /opt/duet
USER node
WORKDIR /etc/duet
ENTRYPOINT ["node", "/opt/duet/dist/cli/main.js", "--data-dir", "/var/lib/duet"]
