// Package stream follows a source's log into a target. One goroutine reads and maps, while another writes whole
// transactions in batches, each with its checkpoint.
package stream

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rowsync/terraform-provider-rowsync/runtime/connector"
	"github.com/rowsync/terraform-provider-rowsync/runtime/engine/apply"
	"github.com/rowsync/terraform-provider-rowsync/runtime/engine/ledger"
)

const (
	// parcelsAhead bounds what is read and not yet batched, in results of connector.Stream.Next: about one batch.
	parcelsAhead = 8
	// A stream that is this far behind waits a little for a full batch, as delay no longer matters and commits do.
	behind = time.Second
	linger = 50 * time.Millisecond
)

// Config says what a stream reads and writes.
type Config struct {
	Source  connector.Database
	Log     connector.Log
	Capture connector.Capture
	// Routes has one route for each of the capture's tables.
	Routes []*Route
	// From is the checkpoint. The stream ends once it has stored Goal, if that is set.
	From, Goal connector.Position
	// Hold keeps the source's log, for a table that will need it from before the checkpoint.
	Hold bool

	Writer *apply.Writer
	// Workers are further writers, which share large batches with Writer. Ahead has the lanes that were stored.
	Workers []*apply.Writer
	Ahead   []ledger.Lane

	Mark              connector.Mark
	ExcludeReplicated bool
	Gauge             *Gauge
	Logger            *slog.Logger
}

// Gauge shows how far the streams of one direction have come.
type Gauge struct {
	// Position covers only changes that are in the target, and Time is the source's clock there, in microseconds.
	Position   atomic.Pointer[connector.Position]
	Time       atomic.Int64
	SkippedOwn atomic.Int64
	// Seen counts the stretches of log that had changes to apply.
	Seen atomic.Int64
}

// Ending is why a stream cannot go on as it is. Without alterations, it has reached its goal.
type Ending struct {
	Alterations []connector.Alteration
	// Position, if set, is where to go on once the alterations are followed.
	Position connector.Position
}

// ErrEnded is the error of a call that the end of its stream has cut short.
var ErrEnded = errors.New("the stream has ended")

// Stream runs once.
type Stream struct {
	Config
	log      connector.Stream
	parcels  chan *queue
	queue    queue
	requests chan func()
	done     chan struct{}

	// stored is the checkpoint, and reached the end of what is applied, which may be later.
	stored, reached connector.Position
	storedAt        time.Time
	// limit, if set, is a position past which nothing is applied.
	limit connector.Position
	// failure is an error of the stream's own that a request ran into.
	failure error
	waiters []waiter
}

type waiter struct {
	position connector.Position
	reached  chan struct{}
}

// New returns a stream that has not started.
func New(config Config) *Stream {
	return &Stream{
		Config: config, parcels: make(chan *queue, parcelsAhead), requests: make(chan func()), done: make(chan struct{}),
		stored: config.From, reached: config.From, storedAt: time.Now(),
	}
}

// Run streams until an ending or an error, and calls started once the log is open, before it uses a writer.
func (s *Stream) Run(ctx context.Context, started func() error) (ending *Ending, err error) {
	defer close(s.done)
	if s.log, err = s.Log.Read(ctx, s.Capture, s.From); err != nil {
		return nil, err
	}
	defer s.log.Close()
	s.Gauge.Position.Store(&s.From)
	s.confirm()
	if err := started(); err != nil {
		return nil, err
	}

	var reading sync.WaitGroup
	defer reading.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	reading.Go(func() {
		r := router{Config: &s.Config, source: refetcher{db: s.Source, log: s.log}}
		defer r.source.close()
		r.read(ctx, s.log, s.parcels)
	})
	for s.failure == nil {
		if s.atGoal(s.stored) {
			return &Ending{}, nil
		}
		s.wake()
		if len(s.queue.transactions) == 0 && s.queue.ended() {
			return s.queue.ending, s.queue.err
		}
		if err := s.step(ctx, s.requests); err != nil {
			return nil, err
		}
	}
	return nil, s.failure
}

// atGoal reports whether a position covers the goal, and the replays that have been extended past it.
func (s *Stream) atGoal(position connector.Position) bool {
	return s.Goal != "" && s.Log.Covers(position, s.Goal) && (s.queue.goal == "" || s.Log.Covers(position, s.queue.goal))
}

// step serves a request, or else applies what is at hand.
func (s *Stream) step(ctx context.Context, requests <-chan func()) error {
	var request func()
	select {
	case request = <-requests:
	default:
		var err error
		if request, err = s.fill(ctx, requests); err != nil {
			return err
		}
	}
	switch {
	case request != nil:
		request()
		return nil
	case s.atLimit():
		return nil
	case len(s.queue.transactions) > 0:
		return s.applyBatch(ctx)
	case s.queue.ended():
		return nil
	default:
		return s.applyLarge(ctx)
	}
}

// fill waits for a whole transaction, a full batch, an end or a request, and then takes what else has arrived.
func (s *Stream) fill(ctx context.Context, requests <-chan func()) (request func(), err error) {
	q := &s.queue
	for len(q.transactions) == 0 && !q.full() && !q.ended() {
		select {
		case parcel := <-s.parcels:
			q.extend(parcel)
		case request := <-requests:
			return request, nil
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	var patience <-chan time.Time
	for !q.full() && !q.ended() {
		if len(s.parcels) == 0 && (len(q.changes) == 0 || time.Since(time.UnixMicro(q.transactions[len(q.transactions)-1].time)) < behind) {
			break
		}
		if patience == nil {
			patience = time.After(linger)
		}
		select {
		case parcel := <-s.parcels:
			q.extend(parcel)
		case <-patience:
			return nil, nil
		}
	}
	return nil, nil
}

func (s *Stream) confirm() {
	if !s.Hold {
		s.log.Confirm(s.stored)
	}
}
