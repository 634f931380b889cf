package postgres

import (
	"context"
	"errors"
	"io"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/rowsync/terraform-provider-rowsync/runtime/connector"
	"github.com/rowsync/terraform-provider-rowsync/runtime/connector/sqlgen"
	"github.com/rowsync/terraform-provider-rowsync/runtime/connector/stall"
)

// The prefixes of rowsync's logical messages.
const (
	markPrefix    = "rowsync"
	barrierPrefix = "rowsync.barrier"
)

// becomeReplica turns triggers and foreign keys off if the role may. CheckWrite reports where it must.
const becomeReplica = `DO $$BEGIN SET session_replication_role = replica; EXCEPTION WHEN insufficient_privilege THEN NULL; END$$`

type session struct {
	pipeline
	db         *database
	statements map[shape]*statement
	guard      typeGuard
	// madeIn is the schema of the last table that Create found missing.
	madeIn string
	// buf and values are reused for the parameters of each statement.
	buf    []byte
	values [][]byte
}

func (db *database) Session(ctx context.Context, owner string) (connector.Session, error) {
	// The timeout frees the locks of a frozen runtime that nobody evicts, and outlasts any pause within a reload.
	s, err := db.newSession(ctx, settings{
		"application_name": ownerLabel(owner) + db.instance, "idle_in_transaction_session_timeout": "1h",
	})
	if err != nil {
		return nil, err
	}
	err = s.run(ctx, becomeReplica,
		`SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') IN ('off', 'local')`)
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (db *database) newSession(ctx context.Context, more settings) (*session, error) {
	conn, err := db.connect(ctx, more)
	if err != nil {
		return nil, err
	}
	guard := typeGuard{known: map[*connector.Table]described{}, written: map[uint32]int64{}}
	return &session{pipeline: newPipeline(conn), db: db, statements: map[shape]*statement{}, guard: guard}, nil
}

func (s *session) Begin(_ context.Context, mark connector.Mark) error {
	clear(s.guard.written)
	s.queuePrepared("BEGIN", nil, nil, reply{})
	if mark != "" {
		const emit = "SELECT pg_logical_emit_message(true, '" + markPrefix + "', $1)"
		s.queuePrepared(emit, []uint32{textCodec.oid}, [][]byte{[]byte(mark)}, reply{})
	}
	return nil
}

func (s *session) Flush(ctx context.Context) error { return s.sync(ctx) }

func (s *session) Commit(ctx context.Context) error {
	s.checkTypes()
	return s.commit(ctx)
}

func (s *session) Rollback(ctx context.Context) error {
	_ = s.sync(ctx) // the work is undone anyway, and a lost connection shows below
	if !s.inTransaction() {
		return nil
	}
	return s.run(ctx, "ROLLBACK")
}

func (s *session) Try(ctx context.Context, work func() error) error {
	if err := s.run(ctx, "SAVEPOINT attempt"); err != nil {
		return err
	}
	before := s.plan
	err := work()
	if err == nil {
		if err = s.run(ctx, "RELEASE attempt"); err == nil {
			return nil
		}
	}
	_ = s.sync(ctx) // as in Rollback
	s.plan = before
	if undoErr := s.run(ctx, "ROLLBACK TO attempt", "RELEASE attempt"); undoErr != nil && connector.ClassOf(err) != connector.Transient {
		return undoErr
	}
	return err
}

func (s *session) Exec(ctx context.Context, sql string) error { return s.run(ctx, sql) }

// Run uses a connection of its own, which has none of the session's settings and keeps none of the user's.
func (s *session) Run(ctx context.Context, sql string) error {
	conn, err := pgx.ConnectConfig(ctx, s.db.connConfig(nil))
	if err != nil {
		return classify(err)
	}
	defer hangUp(conn.PgConn())
	err = conn.PgConn().Exec(ctx, sql).Close()
	if raised, ok := errors.AsType[*pgconn.PgError](err); ok && strings.HasPrefix(raised.Code, "P0") {
		return &connector.Error{Code: raised.Code, Err: errors.New(raised.Message)}
	}
	if err == nil && conn.PgConn().TxStatus() != 'I' {
		return &connector.Error{Err: errors.New("the statement began a transaction and did not commit it")}
	}
	return classify(err)
}

func (s *session) Drop(ctx context.Context, tables []*connector.Table) error {
	if len(tables) == 0 {
		return nil
	}
	return s.run(ctx, "DROP TABLE IF EXISTS "+sqlgen.Join(namesOf(tables), ", ", gen.Table))
}

// Empty deletes where TRUNCATE is refused: under a foreign key, even for a replica, or without its privilege.
func (s *session) Empty(ctx context.Context, table *connector.Table, mark connector.Mark) error {
	attempt := func(verb string) error {
		_ = s.Begin(ctx, mark) // only queues
		s.queue(verb+only(table), reply{})
		err := s.commit(ctx)
		if err != nil {
			_ = s.Rollback(ctx)
		}
		return err
	}
	if err := attempt("TRUNCATE "); !hasCode(err, "0A000", "42501") {
		return err
	}
	return attempt("DELETE FROM ")
}

// Accepts wants the same base type and modifier: the server takes other bytes of the right length without a word.
func (s *session) Accepts(from, to connector.Column) bool {
	source, target := columnInfoOf(from), columnInfoOf(to)
	a, b := from.Type, to.Type
	switch {
	case source.Local || target.Local || source.Infinite && s.db.version < 17 || a.Kind != b.Kind:
		return false
	case a.Kind == connector.Enum:
		return true // sent as the label
	case a.Kind == connector.Other:
		return a.Name == b.Name && a.Native == b.Native
	default:
		return a.Name == b.Name && a.Size == b.Size && a.Scale == b.Scale
	}
}

func (s *session) Import(ctx context.Context, table *connector.Table, from io.Reader) (int64, error) {
	if err := s.sync(ctx); err != nil {
		return 0, err
	}
	s.guard.note(table)
	source := &watchedReader{Reader: from, watch: watchOf(s.conn.PgConn())}
	tag, err := s.conn.PgConn().CopyFrom(ctx, source, copyInto(table)+" (FORMAT binary)")
	if hasCode(err, "57014") && source.err != nil {
		return 0, source.err
	}
	return tag.RowsAffected(), interrupted(ctx, err)
}

// watchedReader keeps the error that the driver would report only as a cancelled COPY. A slow source is no stall.
type watchedReader struct {
	io.Reader
	watch *stall.Watch
	err   error
}

func (r *watchedReader) Read(p []byte) (int, error) {
	defer r.watch.Excuse()()
	n, err := r.Reader.Read(p)
	if err != nil && err != io.EOF {
		r.err = err
	}
	return n, err
}
