package watch

import "io"

// For the benchmarks, whose workload imports this package.
type ProtobufEvents = protobufEvents

func NewPodDecoder() func([]byte) (*Pod, error) { return new(podDecoder).decode }

func ReadList(body io.Reader, each func([]byte) error) error {
	_, err := readList(body, func(e encoded) error { return each(e.data) })
	return err
}
