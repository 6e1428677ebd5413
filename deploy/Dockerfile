# From the top of the repository:
#   docker build -f deploy/Dockerfile --build-arg VERSION=0.1.0 -t REGISTRY/k8sdiag:0.1.0 .
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION=dev
ARG TARGETOS
ARG TARGETARCH
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH \
    go build -trimpath -ldflags "-s -w -X k8sdiag/internal/cli.version=$VERSION" -o /k8sdiag ./cmd/bot

# CA certificates, time zones and a user, and no shell.
FROM gcr.io/distroless/static-debian12:nonroot
COPY --from=build /k8sdiag /usr/local/bin/k8sdiag
USER 65532:65532
WORKDIR /home/nonroot
EXPOSE 8080
ENTRYPOINT ["k8sdiag"]
CMD ["run"]
