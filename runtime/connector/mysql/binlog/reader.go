package binlog

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/klauspost/compress/zstd"

	"github.com/rowsync/terraform-provider-rowsync/runtime/connector"
	"github.com/rowsync/terraform-provider-rowsync/runtime/connector/mysql/spool"
	"github.com/rowsync/terraform-provider-rowsync/runtime/connector/mysql/wire"
)

// Options says what a Reader reads.
type Options struct {
	Config connector.Config
	// Follow waits for more at the end of the log.
	Follow bool
	// Select gives a number to each table whose rows are wanted. Without it, transactions come empty.
	Select func(schema, table []byte) (tag int, ok bool)
	// Idle is called before a read that may have to wait.
	Idle func() error
}

// Step is what a Reader came upon.
type Step uint8

// The steps.
const (
	// Ended is a transaction; see Reader.Transaction.
	Ended Step = iota + 1
	// Passed is an event between transactions.
	Passed
	// Opened is the start of a file; see Reader.Created.
	Opened
	// Listed is the list of GTIDs before a file, from which a Reader that began at an offset knows its GTIDs.
	Listed
	// Quiet says that the server has nothing more to send for now.
	Quiet
)

// Transaction is a group of events that has ended.
type Transaction struct {
	ID         GTID
	Start, End Offset
	// Time is in Unix microseconds.
	Time int64
	// Events has the table maps and rows of selected tables, and all statements, that took effect.
	Events *spool.Spool
	// Unprepared names an XA transaction that commits here, and that was prepared before the Reader's start.
	Unprepared string
}

// Reader assembles events into transactions. It holds each until its end, as only that tells what was rolled back.
type Reader struct {
	Options
	// Transaction is valid after an Ended step, until the next.
	Transaction Transaction
	// Offset and GTIDs both say where the last step ended.
	Offset Offset
	GTIDs  Position
	// Created is when the current file was, in Unix seconds.
	Created int64

	dump    *dump
	byGTID  bool
	at      Offset
	sources map[[16]byte]string
	zstd    *zstd.Decoder
	group
	prepared map[string]*spool.Spool
}

// Open starts reading after a position. The Reader ends with ctx.
func Open(ctx context.Context, options Options, from Position) (*Reader, error) {
	d, err := openDump(ctx, options.Config, from, options.Follow)
	if err != nil {
		return nil, err
	}
	r := newReader(options, from)
	r.dump = d
	return r, nil
}

func newReader(options Options, from Position) *Reader {
	r := &Reader{
		Options: options, Offset: from.Offset, at: from.Offset, byGTID: from.File == "",
		sources: map[[16]byte]string{}, prepared: map[string]*spool.Spool{},
	}
	if r.byGTID {
		r.GTIDs = from.Clone()
	}
	r.Transaction.Events = new(spool.Spool)
	return r
}

// Close frees the connection and all that is held.
func (r *Reader) Close() {
	r.dump.close()
	r.Transaction.Events.Reset()
	for _, events := range r.prepared {
		events.Reset()
	}
	if r.zstd != nil {
		r.zstd.Close()
	}
}

// Position returns where the last step ended, as GTIDs or as an offset. It changes with the next step.
func (r *Reader) Position(gtids bool) Position {
	if gtids {
		return r.GTIDs
	}
	return Position{Offset: r.Offset}
}

// Next returns the next step, or io.EOF at the end of a log that is not followed.
func (r *Reader) Next(ctx context.Context) (Step, error) {
	for {
		if r.Idle != nil && !r.dump.conn.Buffered() {
			if err := r.Idle(); err != nil {
				return 0, err
			}
		}
		e, err := r.dump.next(ctx)
		if err != nil {
			return 0, err
		}
		step, err := r.handle(e)
		if err != nil {
			return 0, fmt.Errorf("reading the binary log before %s: %w", Position{Offset: r.at}, err)
		}
		if step != 0 {
			r.Offset = r.at
			return step, nil
		}
	}
}

func (r *Reader) handle(e event) (Step, error) {
	switch {
	case e.kind == heartbeatEvent || e.kind == heartbeatV2Event:
		return r.between(Quiet), nil
	case e.kind == rotateEvent:
		// A transaction that a crash left unfinished at the end of a file was rolled back.
		in := wire.Cursor{Rest: e.body}
		r.at.At = int64(in.Uint(8))
		r.at.File, r.open = string(in.Rest), false
		return Passed, in.Err()
	case e.end != 0:
		r.at.At += int64(e.end - uint32(r.at.At)) // the header has only the low 32 bits
	case r.open:
		r.at.At += int64(e.size)
	}
	switch e.kind {
	case formatEvent:
		r.Created = e.seconds
		return r.between(Opened), nil
	case previousGTIDsEvent, gtidListEvent:
		return r.between(Listed), r.list(e)
	case gtidEvent, anonymousGTIDEvent, taggedGTIDEvent, mariaGTIDEvent:
		return 0, r.identify(e)
	case payloadEvent:
		return r.inflate(r.dump.payload.Reader())
	default:
		return r.gather(e)
	}
}

func (r *Reader) between(step Step) Step {
	if r.open {
		return 0
	}
	return step
}

func (r *Reader) list(e event) error {
	if r.byGTID || e.flags&flagArtificial != 0 {
		return nil
	}
	if e.kind == previousGTIDsEvent {
		set, err := mysql.DecodeMysqlGTIDSet(e.body)
		if err == nil {
			r.GTIDs, err = ParsePosition(set.String())
		}
		return err
	}
	in := wire.Cursor{Rest: e.body}
	r.GTIDs = Position{}
	for n := in.Uint(4) & (1<<28 - 1); n > 0 && !in.Bad; n-- {
		r.GTIDs.Add(GTID{strconv.Itoa(in.Int(4)), uint32(in.Uint(4)), in.Uint(8)})
	}
	return in.Err()
}

// identify starts a transaction at its GTID event.
func (r *Reader) identify(e event) error {
	if r.open {
		return errors.New("a transaction has no end")
	}
	t := &r.Transaction
	t.Events.Reset()
	*t = Transaction{Events: t.Events, Start: Offset{r.at.File, r.at.At - int64(e.size)}, Time: e.seconds * 1e6}
	r.group = group{open: true, tables: r.tables[:0], savepoints: r.savepoints[:0]}
	in := wire.Cursor{Rest: e.body}
	switch e.kind {
	case mariaGTIDEvent:
		t.ID = GTID{Number: in.Uint(8), Source: strconv.Itoa(in.Int(4)), Server: e.server}
		r.mariaFlags(&in)
	case taggedGTIDEvent:
		t.ID = r.taggedGTID(&in)
	default:
		in.Byte()
		if uuid, number := in.Take(16), in.Uint(8); e.kind == gtidEvent && !in.Bad {
			t.ID = GTID{Source: r.source(uuid), Number: number}
		}
		if in.Take(17); len(in.Rest) >= 7 {
			t.Time = int64(in.Uint(7) & (1<<55 - 1))
		}
	}
	if r.byGTID && (t.ID.Source == "" || r.GTIDs.Includes(t)) {
		return connector.Gap("a transaction has no GTID, or one that is out of order; keep gtid_mode (MariaDB: gtid_strict_mode) ON")
	}
	return in.Err()
}

func (r *Reader) mariaFlags(in *wire.Cursor) {
	const standalone, hasCommitID, anyXA, alterStarts, alterFails = 1, 2, 64 | 128, 2, 8
	flags := in.Byte()
	r.begun = flags&standalone == 0
	if flags&hasCommitID != 0 {
		in.Take(8)
	}
	// An ALTER that is logged in two phases counts only where it commits.
	r.void = flags&anyXA == 0 && len(in.Rest) > 0 && in.Byte()&(alterStarts|alterFails) != 0
}

func (r *Reader) source(uuid []byte) string {
	text, ok := r.sources[[16]byte(uuid)]
	if !ok {
		text = string(appendUUID(nil, uuid))
		r.sources[[16]byte(uuid)] = text
	}
	return text
}

// Recover fills a transaction that is Unprepared, by searching the files, newest first, for its XA PREPARE. It
// keeps the other prepared transactions that it meets. So a position needs to say nothing about XA.
func (r *Reader) Recover(ctx context.Context, files []Offset) error {
	t := &r.Transaction
	for i := len(files) - 1; i >= 0 && r.prepared[t.Unprepared] == nil; i-- {
		if first := (Offset{files[i].File, FirstOffset}); first.Compare(t.Start) < 0 {
			if err := r.adoptPrepared(ctx, first); err != nil {
				return err
			}
		}
	}
	if !r.commitPrepared(t.Unprepared) {
		return connector.Gap("XA transaction " + t.Unprepared + " was prepared in a file that has been purged")
	}
	return nil
}

func (r *Reader) adoptPrepared(ctx context.Context, from Offset) error {
	past, err := Open(ctx, Options{Config: r.Config, Select: r.Select}, Position{Offset: from})
	if err != nil {
		return err
	}
	defer past.Close()
	for past.Offset.File == from.File && past.Offset.Compare(r.Transaction.Start) < 0 {
		if _, err := past.Next(ctx); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
	}
	for id, events := range past.prepared {
		if r.prepared[id] == nil {
			r.prepared[id] = events
			delete(past.prepared, id)
		}
	}
	return nil
}
