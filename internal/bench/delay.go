package main

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"github.com/rowsync/terraform-provider-rowsync/internal/testdb"
	"github.com/rowsync/terraform-provider-rowsync/internal/testenv"
)

// delay times each of 1,000 transactions a second from its commit until a reader of the target sees it, and takes
// the 99th percentile. The first second is a warm-up.
func delay(r *round) {
	const warmUp = 1000
	var turns []contender
	for n := range r.times {
		turns = append(turns, inTurn(r.contenders, n)...)
	}
	for _, c := range turns {
		e := r.enter(c, r.newSource())
		e.load()
		count := warmUp + r.size.of(10_000)
		committed, seen := make([]time.Time, count), make([]time.Time, count)
		ctx, cancel := context.WithTimeout(context.Background(), longest)
		group, ctx := errgroup.WithContext(ctx)
		group.Go(func() error { return writePings(ctx, e.source, committed) })
		group.Go(func() error { return watchPings(ctx, e.target, seen) })
		err := group.Wait()
		cancel()
		testenv.Must(r.t, err)
		var delays []time.Duration
		for i := warmUp; i < count; i++ {
			delays = append(delays, seen[i].Sub(committed[i]))
		}
		slices.Sort(delays)
		s := sample{Time: delays[len(delays)*99/100], PeakMiB: e.peakMiB()}
		compare(r.t, e)
		r.record(c, s)
		r.retire(e)
	}
}

// writePings commits one row each millisecond, from enough connections to keep that up through slow commits.
func writePings(ctx context.Context, db *testdb.DB, committed []time.Time) error {
	var writers errgroup.Group
	var next atomic.Int64
	start := time.Now()
	for range 8 {
		writers.Go(func() error {
			conn, err := db.SQL().Conn(ctx)
			if err != nil {
				return err
			}
			defer conn.Close()
			for id := next.Add(1) - 1; id < int64(len(committed)); id = next.Add(1) - 1 {
				time.Sleep(time.Until(start.Add(time.Duration(id) * time.Millisecond)))
				if _, err := conn.ExecContext(ctx, fmt.Sprintf("INSERT INTO ping VALUES (%d)", id)); err != nil {
					return err
				}
				committed[id] = time.Now()
			}
			return nil
		})
	}
	if err := writers.Wait(); err != nil {
		return err
	}
	if rate := float64(len(committed)) / time.Since(start).Seconds(); rate < 900 {
		return fmt.Errorf("the source took only %.0f transactions a second: the machine is too busy for this row", rate)
	}
	return nil
}

func watchPings(ctx context.Context, db *testdb.DB, seen []time.Time) error {
	conn, err := pgx.Connect(ctx, db.URL()+"&enable_seqscan=off") // the table is empty when the query is planned
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	for first := 0; first < len(seen); time.Sleep(200 * time.Microsecond) {
		var ids []int
		if err := conn.QueryRow(ctx, "SELECT array(SELECT id FROM ping WHERE id >= $1)", first).Scan(&ids); err != nil {
			return err
		}
		now := time.Now()
		for _, id := range ids {
			if seen[id].IsZero() {
				seen[id] = now
			}
		}
		for first < len(seen) && !seen[first].IsZero() {
			first++
		}
	}
	return nil
}
