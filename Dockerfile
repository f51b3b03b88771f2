FROM golang:1.26-trixie AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -o bin/tine ./cmd/tine

FROM debian:trixie-slim
# Postgres is here for the private one, which runs when TINE_DATABASE_URL is not set. So that the image runs under any
# user id, initdb gets a user name from nss_wrapper, and anyone may create the data folder, which is its owner's alone.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates libnss-wrapper postgresql \
    && rm -rf /var/lib/apt/lists/* /var/lib/postgresql/* \
    && useradd --uid 10001 --user-group --home-dir /var/lib/tine --no-create-home tine \
    && install -d -o tine -g tine -m 1777 /var/lib/tine
COPY --from=build /src/bin/tine /usr/local/bin/tine
USER 10001:10001
ENV TINE_LISTEN=0.0.0.0:8080 TINE_DATA_DIR=/var/lib/tine
VOLUME /var/lib/tine
EXPOSE 8080
ENTRYPOINT ["tine"]
CMD ["serve"]
