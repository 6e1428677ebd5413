package store

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
)

// Open returns the Redis store if redisURL is set, and else the embedded store at path.
// It refuses a store that holds records of a newer format, and warns if Redis is set to lose data.
func Open(ctx context.Context, redisURL, path string, log *slog.Logger) (Store, error) {
	var s Store
	if redisURL == "" {
		file, err := OpenFile(path)
		if err != nil {
			return nil, err
		}
		s = file
	} else {
		server, err := OpenRedis(ctx, redisURL)
		if err != nil {
			return nil, err
		}
		for _, warning := range server.Warnings(ctx) {
			log.Warn(warning)
		}
		s = server
	}
	if err := checkFormat(ctx, s); err != nil {
		return nil, errors.Join(fmt.Errorf("opening the store: %w", err), s.Close())
	}
	return s, nil
}

func checkFormat(ctx context.Context, s Store) error {
	return each(ctx, s, func(bucket string, r Record) error {
		if _, err := unwrap(r.Value); errors.Is(err, ErrNewerFormat) {
			return recordError(bucket, r.Key, err)
		}
		return nil
	})
}

// each visits every record of every bucket, in order, until visit fails.
func each(ctx context.Context, s Store, visit func(bucket string, r Record) error) error {
	buckets, err := s.Buckets(ctx)
	if err != nil {
		return err
	}
	for _, bucket := range buckets {
		records, err := s.List(ctx, bucket)
		if err != nil {
			return err
		}
		for _, r := range records {
			if err := visit(bucket, r); err != nil {
				return err
			}
		}
	}
	return nil
}
