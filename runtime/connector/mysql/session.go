package mysql

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/rowsync/terraform-provider-rowsync/runtime/connector"
	"github.com/rowsync/terraform-provider-rowsync/runtime/connector/mysql/schema"
	"github.com/rowsync/terraform-provider-rowsync/runtime/connector/mysql/wire"
)

// queueLength bounds the statements of one round trip.
const queueLength = 1000

// session queues statements, and sends them together when it must know their outcome.
type session struct {
	db   *database
	conn *wire.Conn
	// packetLimit is the longest statement that the server takes.
	packetLimit int
	// canLoad is set where LOAD DATA LOCAL is allowed, and canStage where temporary tables are.
	canLoad, canStage bool
	// markSlot is this session's row in the table of marks, once it has one.
	markSlot string
	open     bool
	guard    typeGuard

	command []byte
	steps   []step
	scratch []byte
}

// step is what is expected of a queued statement.
type step struct {
	// batch counts the rows that the statement finds. If it is Strict they must be as many as rows.
	batch *connector.Batch
	rows  int
	// lenient is set where the server only warns of bad rows: there must be just so many warnings.
	lenient  bool
	warnings int
	file     func(*wire.File) error
	// column gets the definitions of a result's columns.
	column func(definition []byte)
}

func (db *database) Session(ctx context.Context, owner string) (connector.Session, error) {
	// The statistics of a table that was just loaded call it tiny, and a scan cheaper than any lookup.
	lookups := ", max_seeks_for_key = 1, optimizer_switch = 'block_nested_loop=off'"
	if db.server.MariaDB {
		lookups = ", max_seeks_for_key = 1"
	}
	conn, err := db.connect(ctx, ", foreign_key_checks = 0"+lookups)
	if err != nil {
		return nil, err
	}
	guard := typeGuard{written: map[*connector.Table]bool{}, shapes: map[*connector.Table]uint64{}}
	s := &session{db: db, conn: conn, command: wire.NewQuery(), guard: guard}
	if err := s.start(ctx, owner); err != nil {
		conn.Close()
		return nil, err
	}
	return s, nil
}

func (s *session) start(ctx context.Context, owner string) error {
	// READ COMMITTED takes no gap locks, which would make parallel loads wait for each other.
	row, err := s.conn.QueryRow(ctx, "SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED; "+
		"SELECT @@max_allowed_packet, @@local_infile, @@log_bin AND @@binlog_format = 'STATEMENT', GET_LOCK("+s.db.ownLock("CONNECTION_ID()")+", 0)")
	if err != nil {
		return err
	}
	s.packetLimit, s.canLoad, s.canStage = int(number(row[0].Text))-1024, row[1].Text == "1", true
	if row[2].Text == "1" {
		// A statement-based log allows neither, and warns of LOAD DATA.
		s.canLoad, s.canStage = false, false
		err = s.conn.Exec(ctx, "SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ")
	}
	if err == nil && owner != "" {
		_, err = s.claim(ctx, "owner "+owner)
	}
	return err
}

func (s *session) Close() { s.conn.Close() }

// queue adds a statement that writes no rows of a batch.
func (s *session) queue(statement string) {
	s.command, s.steps = append(append(s.command, statement...), ';'), append(s.steps, step{})
}

// add queues a statement, and sends the queue if it is long or if the statement's warnings must be seen.
func (s *session) add(ctx context.Context, statement []byte, expect step) error {
	if len(statement) > s.packetLimit {
		return &connector.Error{Class: connector.Refused, Code: "1153", Err: fmt.Errorf(
			"a row needs a statement of %d bytes; raise the target's max_allowed_packet, or turn local_infile on", len(statement))}
	}
	if len(s.command)+len(statement) > s.packetLimit {
		if err := s.Flush(ctx); err != nil {
			return err
		}
	}
	lax := expect.warnings > 0
	if expect.lenient = lax || expect.file != nil; lax {
		s.queue("SET sql_mode = " + schema.LaxMode)
	}
	s.command, s.steps = append(append(s.command, statement...), ';'), append(s.steps, expect)
	if expect.batch != nil && expect.batch.Strict && !expect.lenient {
		// 2 is no value of the setting, so a mismatch ends the round trip before any COMMIT in it.
		s.queue("SET unique_checks = IF(ROW_COUNT() = " + strconv.Itoa(expect.rows) + ", 1, 2)")
	}
	if !expect.lenient && len(s.command) < statementBytes && len(s.steps) < queueLength {
		return nil
	}
	err := s.Flush(ctx)
	if lax && !s.conn.Broken() {
		err = errors.Join(err, s.conn.Exec(ctx, "SET sql_mode = "+schema.StrictMode))
	}
	return err
}

var errWarned = errors.New("the server changed or skipped a row")

func (s *session) Flush(ctx context.Context) error {
	if len(s.steps) == 0 {
		return nil
	}
	defer s.discard()
	done, last := 0, s.steps[len(s.steps)-1]
	err := s.conn.Send(ctx, s.command[:len(s.command)-1], wire.Handler{
		File: last.file,
		Column: func(definition []byte) {
			if done < len(s.steps) && s.steps[done].column != nil {
				s.steps[done].column(definition)
			}
		},
		Done: func(result wire.Result) error {
			if done++; done > len(s.steps) {
				return wire.ErrMalformed
			}
			return s.steps[done-1].check(result)
		},
	})
	if errors.Is(err, errWarned) {
		return s.warning(ctx, last.warnings > 0)
	}
	return err
}

func (s *session) discard() {
	if s.steps, s.command = s.steps[:0], s.command[:len(wire.NewQuery())]; cap(s.command) > 8*statementBytes {
		s.command, s.scratch = wire.NewQuery(), nil
	}
}

func (st step) check(result wire.Result) error {
	if st.lenient && result.Warnings != st.warnings || st.file != nil && result.Found != int64(st.rows) {
		return errWarned
	}
	if st.batch != nil {
		if st.batch.Found += result.Found; st.batch.Strict && result.Found != int64(st.rows) {
			return connector.ErrMismatch
		}
	}
	return nil
}

// warning returns the error that the last statement would have had if it were strict.
func (s *session) warning(ctx context.Context, someExpected bool) error {
	const truncated = 1265
	rows, err := s.conn.Query(ctx, "SHOW WARNINGS")
	if err != nil {
		return err
	}
	for _, row := range rows {
		if code := int(number(row[1].Text)); code != truncated || !someExpected {
			return wire.ServerError(code, "22000", row[2].Text)
		}
	}
	return wire.ServerError(truncated, "", errWarned.Error())
}

func (s *session) Begin(ctx context.Context, mark connector.Mark) error {
	if mark != "" && s.markSlot == "" {
		if err := s.prepareMark(ctx); err != nil {
			return err
		}
	}
	s.open = true
	clear(s.guard.written)
	if s.queue("BEGIN"); mark != "" {
		s.queue(s.markSQL(mark))
	}
	return nil
}

func (s *session) Try(ctx context.Context, work func() error) error {
	s.queue("SAVEPOINT attempt")
	if err := s.Flush(ctx); err != nil {
		return err
	}
	err := work()
	if err == nil {
		err = s.Flush(ctx)
	}
	if err == nil {
		return nil
	}
	s.discard()
	if undone := s.conn.Exec(ctx, "ROLLBACK TO attempt"); undone != nil {
		// The transaction is gone, as after a deadlock, and no later statement may run outside it.
		s.conn.Close()
		return wire.Transient(errors.Join(err, undone))
	}
	return err
}

func (s *session) Commit(ctx context.Context) error {
	if err := s.checkTypes(ctx); err != nil {
		return err
	}
	s.queue("COMMIT")
	err := s.Flush(ctx)
	s.open = s.open && err != nil
	return err
}

func (s *session) Rollback(ctx context.Context) error {
	if s.discard(); !s.open {
		return nil
	}
	s.open = false
	return s.conn.Exec(ctx, "ROLLBACK")
}

func (s *session) Read(ctx context.Context, query connector.Query, each func(connector.Row) error) error {
	if err := s.Flush(ctx); err != nil {
		return err
	}
	return s.db.read(ctx, s.conn, query, each)
}
