package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pglogrepl"

	"github.com/rowsync/terraform-provider-rowsync/runtime/connector"
)

const (
	batchBytes = 1 << 20
	// eventBytes and valueBytes are about what an event and a value take beside their text.
	eventBytes = 128
	valueBytes = 24
	// A position without rows is worth storing after storeBytes of log, or after storeInterval.
	storeBytes    = 1 << 20
	storeInterval = 5 * time.Minute
	// behindBy is the age of a commit, when it is sent, from which throughput matters more than delay.
	behindBy = 100 * time.Millisecond

	statusInterval = 50 * time.Millisecond
	// shutdownPatience is how long a source that is shutting down is kept waiting for a Confirm.
	shutdownPatience = 3 * time.Second
)

// stream reads the socket in Next, with no hand-over between goroutines. One goroutine of its own reports to the
// server, and another polls the catalog.
type stream struct {
	socket    *socket
	watcher   *watcher
	capture   connector.Capture
	relations map[uint32]*relation
	decoder

	events []connector.Event
	size   int
	// xids are the transactions of the events.
	xids []uint32
	// err is returned once the events before it have been.
	err error
	tx  transaction
	// position is the last that was delivered. stored and storedAt are of the last that was worth storing.
	position, stored lsn
	storedAt         time.Time
	// demands counts the server's requests for a reply that came in quick succession, the last at demandedAt.
	demands    int
	demandedAt time.Time

	confirmed atomic.Uint64
	demanded  atomic.Bool
	// life ends with the reason why the stream failed in the background.
	life    context.Context
	end     context.CancelCauseFunc
	workers sync.WaitGroup
	closing sync.Once
}

// transaction is the one that is being read. Its Begin is delivered with its first change of interest.
type transaction struct {
	open, begun, excluded bool
	xid                   uint32
	// commit is where its commit record starts.
	commit lsn
	mark   connector.Mark
}

var errAltered = errors.New("the stream has reported an alteration, and must be read again")

func (l changeLog) Read(ctx context.Context, capture connector.Capture, from connector.Position) (connector.Stream, error) {
	start, ok := parseLSN(string(from))
	if !ok {
		return nil, &connector.Error{Err: fmt.Errorf("%q is not a PostgreSQL log position", from)}
	}
	s := &stream{
		capture: capture, watcher: newWatcher(l, capture), relations: map[uint32]*relation{},
		position: start, stored: start, storedAt: time.Now(),
	}
	err := l.takeOver(ctx, slotName(capture), func() (err error) {
		s.socket, err = l.startReplication(ctx, capture, start)
		return err
	})
	if connector.ClassOf(err) == connector.Transient || connector.ClassOf(err) == connector.Login {
		return nil, err
	}
	// The server starts later than asked without a word, so the slot is checked once nobody else can move it. The
	// check also explains a slot that could not be read.
	state, checkErr := l.state(ctx, capture)
	if checkErr == nil {
		checkErr = l.verify(ctx, capture, state, start)
	}
	if err != nil {
		return nil, either(checkErr != nil, checkErr, err)
	}
	if checkErr == nil {
		checkErr = s.watcher.checkAll(ctx)
	}
	if checkErr != nil {
		s.socket.close(0)
		return nil, checkErr
	}

	s.life, s.end = context.WithCancelCause(context.WithoutCancel(ctx))
	s.workers.Go(func() { s.fail(connector.Guard(s.report)()) })
	s.workers.Go(func() { s.fail(connector.Guard(func() error { return s.watcher.poll(s.life) })()) })
	return s, nil
}

// fail hangs up at once, so that a source never waits for a stream on which Next is not being called.
func (s *stream) fail(err error) {
	if s.life.Err() == nil {
		s.end(classify(err))
		_ = s.socket.paced.Close()
	}
}

// report keeps the connection alive, and draws a keepalive from a quiet server every second.
func (s *stream) report() error {
	var sent uint64
	var pinged time.Time
	return until(s.life, statusInterval, func() (bool, error) {
		confirmed, ping := s.confirmed.Load(), time.Since(pinged) >= time.Second
		if !s.demanded.Swap(false) && !ping && confirmed == sent {
			return false, nil
		}
		sent, pinged = confirmed, either(ping, time.Now(), pinged)
		return false, s.socket.status(lsn(confirmed), ping)
	})
}

func (s *stream) Confirm(position connector.Position) {
	at := uint64(lsnOf(position))
	for old := s.confirmed.Load(); at > old && !s.confirmed.CompareAndSwap(old, at); {
		old = s.confirmed.Load()
	}
}

func (s *stream) Close() {
	s.closing.Do(func() {
		s.end(context.Canceled)
		s.workers.Wait()
		s.socket.close(lsn(s.confirmed.Load()))
	})
}

func (s *stream) Next(ctx context.Context) ([]connector.Event, error) {
	defer context.AfterFunc(ctx, s.socket.interrupt)()
	s.events, s.size, s.xids = make([]connector.Event, 0, len(s.events)+2), 0, s.xids[:0]
	for s.err == nil && (len(s.events) == 0 || s.size < batchBytes && s.socket.ready()) {
		s.err = s.step(ctx)
	}
	if len(s.events) > 0 {
		return s.events, nil
	}
	if cause := context.Cause(s.life); cause != nil {
		return nil, classify(cause)
	}
	return nil, interrupted(ctx, s.err)
}

func (s *stream) Reveal(ctx context.Context) error {
	return until(ctx, 5*time.Millisecond, func() (bool, error) {
		now, err := s.watcher.look(ctx, nil)
		return err == nil && !slices.ContainsFunc(s.xids, func(xid uint32) bool { return !now.sees(xid) }), err
	})
}

// step reads one message of the replication protocol.
func (s *stream) step(ctx context.Context) error {
	if err := s.watcher.takePoll(ctx); err != nil {
		return err
	}
	if err := s.reportAltered(either(s.tx.open, 0, s.position)); err != nil {
		return err
	}
	data, err := s.socket.receive()
	if hasCode(err, "42704") { // as versions before 18 say it
		return connector.Gap("the publication did not exist for a part of the log")
	} else if err != nil {
		return err
	}
	c := &cursor{data: data}
	switch c.byte() {
	case pglogrepl.XLogDataByteID:
		_, _, sent := c.uint64(), c.uint64(), c.uint64()
		s.size += len(data) + eventBytes
		err = s.decode(ctx, &cursor{data: data[c.at:]}, unixMicro(sent))
	case pglogrepl.PrimaryKeepaliveMessageByteID:
		if end, now, demand := lsn(c.uint64()), unixMicro(c.uint64()), c.byte() != 0; !c.bad {
			err = s.keepalive(end, now, demand)
		}
	default:
		return errMalformed
	}
	return either(c.bad, errMalformed, err)
}

// keepalive handles the server's word that it has sent all up to a position. A server that shuts down asks for a
// reply again and again, until that position is confirmed.
func (s *stream) keepalive(end lsn, now int64, demand bool) error {
	if demand {
		s.demanded.Store(true)
		s.demands, s.demandedAt = either(time.Since(s.demandedAt) < time.Second, s.demands+1, 1), time.Now()
		if s.demands > int(shutdownPatience/statusInterval) {
			return transient(errors.New("the source is shutting down"))
		}
	}
	if !s.tx.open {
		s.socket.paced.behind = s.socket.paced.behind && end > s.position
		s.progress(end, now, demand && s.demands == 3)
	}
	return nil
}

func (s *stream) progress(at lsn, now int64, store bool) {
	s.position = max(s.position, at)
	s.stored = max(s.stored, lsn(s.confirmed.Load()))
	if s.position > s.stored && (s.position-s.stored >= storeBytes || time.Since(s.storedAt) > storeInterval) {
		store = true
	}
	if store {
		s.stored, s.storedAt = s.position, time.Now()
	}
	if last := len(s.events) - 1; last >= 0 && s.events[last].Kind == connector.Progress {
		store, s.events = store || s.events[last].Store, s.events[:last]
	}
	s.events = append(s.events, connector.Event{Kind: connector.Progress, Position: positionOf(s.position), Time: now, Store: store})
}

// reportAltered ends the stream if any alteration is due once the log has been read up to a position.
func (s *stream) reportAltered(reached lsn) error {
	due := s.watcher.due(reached)
	if due == nil {
		return nil
	}
	s.events = append(s.events, connector.Event{Kind: connector.Altered, Detail: &connector.Detail{Alterations: due}})
	return errAltered
}

// decode handles one message of pgoutput.
func (s *stream) decode(ctx context.Context, c *cursor, sent int64) (err error) {
	switch kind := c.byte(); kind {
	case 'B':
		commit, at, xid := lsn(c.uint64()), unixMicro(c.uint64()), c.uint32()
		s.tx = transaction{open: true, commit: commit, xid: xid}
		s.socket.paced.behind = sent-at > behindBy.Microseconds()
	case 'C':
		if _, _, end, at := c.byte(), c.uint64(), lsn(c.uint64()), unixMicro(c.uint64()); !c.bad {
			s.commit(end, at)
		}
	case 'O':
		_, origin := c.uint64(), c.name()
		s.tx.excluded = slices.Contains(s.capture.ExcludeOrigins, origin)
	case 'M':
		err = s.message(ctx, c, sent)
	case 'R':
		r := parseRelation(c)
		s.relations[r.oid] = r
	case 'I':
		err = s.row(ctx, c, connector.Insert)
	case 'U':
		err = s.row(ctx, c, connector.Update)
	case 'D':
		err = s.row(ctx, c, connector.Delete)
	case 'T':
		err = s.truncate(ctx, c)
	case 'Y': // a type's name, which the catalog tells as well
	default:
		return fmt.Errorf("the source sent a replication message of the unknown kind %q", kind)
	}
	return either(c.bad, errMalformed, err)
}

func (s *stream) commit(end lsn, at int64) {
	if s.tx.begun {
		s.position = end
		s.events = append(s.events, connector.Event{Kind: connector.Commit, Position: positionOf(end), Time: at})
	} else {
		s.progress(end, at, false)
	}
	s.tx = transaction{}
}

func (s *stream) message(ctx context.Context, c *cursor, sent int64) error {
	transactional, end, prefix, content := c.byte() != 0, lsn(c.uint64()), c.name(), c.counted()
	switch {
	case c.bad:
	case transactional && prefix == markPrefix && s.tx.mark == "":
		s.tx.mark = connector.Mark(content)
	case !transactional && prefix == barrierPrefix && content == s.capture.ID:
		if err := s.watcher.checkAll(ctx); err != nil {
			return err
		}
		if err := s.reportAltered(everything); err != nil {
			return err
		}
		s.progress(end, sent, false)
	}
	return nil
}

func (s *stream) emit(event connector.Event) {
	if !s.tx.begun || len(s.xids) == 0 {
		s.xids = append(s.xids, s.tx.xid)
	}
	if !s.tx.begun {
		s.tx.begun = true
		begin := connector.Event{Kind: connector.Begin, Position: positionOf(s.tx.commit + 1)}
		if s.tx.mark != "" {
			begin.Detail = &connector.Detail{Mark: s.tx.mark}
		}
		s.events = append(s.events, begin)
	}
	s.events = append(s.events, event)
}
