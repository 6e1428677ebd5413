package store

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
)

// Open returns the Redis store if redisURL is set, and else the embedded store at path.
// It refuses a store that holds records of a newer format, and warns if Redis is set to lose data.
func Open(ctx context.Context, redisURL, path string, log *slog.Logger) (Store, error) {
	var s Store
	if redisURL == "" {
		if info, err := os.Stat(path); err == nil && info.Size() == 0 {
			log.Warn("the store's file is empty, so it starts anew; whatever it held is lost", "path", path)
		}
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
	damaged, err := checkFormat(ctx, s)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("opening the store: %w", err), s.Close())
	}
	if len(damaged) > 0 {
		log.Warn("some stored records are unreadable, and are ignored; `k8sdiag doctor` names them", "records", len(damaged), "first", damaged[0])
	}
	return s, nil
}

// checkFormat fails on a record of a newer format, and returns those that have none.
func checkFormat(ctx context.Context, s Store) (damaged []error, err error) {
	damaged, err = Unreadable(ctx, s)
	for _, problem := range damaged {
		if errors.Is(problem, ErrNewerFormat) {
			return nil, problem
		}
	}
	return damaged, err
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
