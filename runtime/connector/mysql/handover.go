package mysql

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/rowsync/terraform-provider-rowsync/runtime/connector"
	"github.com/rowsync/terraform-provider-rowsync/runtime/connector/mysql/binlog"
	"github.com/rowsync/terraform-provider-rowsync/runtime/connector/mysql/schema"
	"github.com/rowsync/terraform-provider-rowsync/runtime/connector/mysql/wire"
	"github.com/rowsync/terraform-provider-rowsync/runtime/connector/sqlgen"
)

// The servers cannot share a snapshot between connections, and MySQL does not say where one lies in its log. So the
// connections begin while no commit can come between them: by luck that is then checked, or under a lock.
const (
	luckyAttempts = 20
	lockAttempts  = 6
)

// way is one attempt at a snapshot.
type way struct {
	locks []*connector.Table
	begin func(context.Context) (connector.Span, error)
}

func (l *binaryLog) Snapshot(ctx context.Context, capture connector.Capture, tables []*connector.Table, readers int) (connector.Snapshot, connector.Span, error) {
	var span connector.Span
	s, err := l.db.openSnapshot(ctx, max(readers, 1), func(s *snapshot) error {
		ways, err := l.ways(ctx, s, capture, tables)
		still := stillness{log: l, capture: capture}
		for i, w := range ways {
			err = still.during(ctx, w.locks, func(limited context.Context) (err error) {
				if span, err = w.begin(ctx); err != nil {
					return err
				}
				return s.copyAll(limited, tables)
			})
			if !errors.Is(err, errBusy) || s.conns[0].Broken() || pause(ctx, time.Duration(i)*200*time.Millisecond) != nil {
				break
			}
		}
		return err
	})
	return s, span, err
}

// ways returns the attempts to make, the least felt by the source first.
func (l *binaryLog) ways(ctx context.Context, s *snapshot, capture connector.Capture, tables []*connector.Table) ([]way, error) {
	a, err := anchorOf(capture)
	if err != nil {
		return nil, err
	}
	now, err := l.status(ctx)
	if err != nil {
		return nil, err
	}
	all := way{tables, func(ctx context.Context) (connector.Span, error) {
		at, err := l.Barrier(ctx, capture)
		return connector.Span{From: at, To: at}, cmp.Or(err, s.begin(ctx))
	}}
	if !now.usesGTIDs(a) {
		return slices.Repeat([]way{all}, lockAttempts), nil
	}
	ways := []way{{slices.DeleteFunc(slices.Clone(tables), isInnoDB), s.beginUnlocked}}
	if l.db.server.MariaDB {
		return append(ways, slices.Repeat([]way{all}, lockAttempts)...), nil
	}
	if len(tables) <= lockers {
		ways = append(ways, all)
	}
	return append(ways, slices.Repeat([]way{{unreplayable(capture, tables), s.beginBetween}}, lockAttempts)...), nil
}

// unreplayable returns the tables whose changes do harm if they are applied twice. Those with full images are among
// them: a conflict rule would decide such a change again, and add its difference once more.
func unreplayable(capture connector.Capture, tables []*connector.Table) []*connector.Table {
	once := map[connector.TableName]bool{}
	for _, s := range capture.Tables {
		if s.FullImage {
			once[s.Table.TableName] = true
		}
		for _, key := range s.Table.ForeignKeys {
			if key.Cascades() {
				once[s.Table.TableName], once[key.Parent] = true, true
			}
		}
	}
	return slices.DeleteFunc(slices.Clone(tables), func(t *connector.Table) bool { return len(t.Key) > 0 && isInnoDB(t) && !once[t.TableName] })
}

func closeAll(conns []*wire.Conn) {
	for _, conn := range conns {
		if conn != nil {
			conn.Close()
		}
	}
}

// beginUnlocked finds an exact position without a lock, or gives errBusy.
func (s *snapshot) beginUnlocked(ctx context.Context) (span connector.Span, err error) {
	if s.db.server.MariaDB {
		return s.withoutXA(ctx, s.beginReported)
	}
	for range luckyAttempts {
		if span, err = s.beginBetween(ctx); err != nil || span.From == span.To {
			return span, err
		}
	}
	return span, errBusy
}

var gtidOwner = regexp.MustCompile(`#\d+`)

// beginBetween places MySQL's snapshots between what had committed before them and what has a GTID after them. A
// transaction can be visible before it is in gtid_executed, and is in gtid_owned until then.
func (s *snapshot) beginBetween(ctx context.Context) (connector.Span, error) {
	between := func(ctx context.Context) (span connector.Span, err error) {
		before, err := s.conns[0].QueryRow(ctx, "SELECT @@global.gtid_executed, @@global.gtid_mode = 'ON' AND @@log_bin")
		if err != nil || before[1].Text != "1" {
			return span, cmp.Or(err, errBusy)
		}
		if err := s.begin(ctx); err != nil {
			return span, err
		}
		after, err := s.conns[0].Query(ctx, "SELECT @@global.gtid_owned; SELECT @@global.gtid_executed")
		if err != nil {
			return span, err
		}
		after = slices.DeleteFunc(after, func(row connector.Row) bool { return row[0].Text == "" })
		from, err1 := binlog.ParsePosition(before[0].Text)
		to, err2 := binlog.ParsePosition(sqlgen.Join(after, ",", func(row connector.Row) string { return gtidOwner.ReplaceAllString(row[0].Text, "") }))
		return connector.Span{From: connector.Position(from.String()), To: connector.Position(to.String())}, cmp.Or(err1, err2)
	}
	if s.db.server.Version < 80030 {
		return s.withoutXA(ctx, between)
	}
	return between(ctx)
}

// beginReported asks MariaDB where each snapshot lies. If they never agree, it keeps those that agree with the first.
func (s *snapshot) beginReported(ctx context.Context) (span connector.Span, err error) {
	var at binlog.Offset
	var apart []*wire.Conn
	for attempt := 0; attempt == 0 || apart != nil && attempt < luckyAttempts; attempt++ {
		if err := s.begin(ctx); err != nil {
			return span, err
		}
		apart = nil
		for i, conn := range s.conns {
			rows, err := conn.Query(ctx, "SHOW SESSION STATUS LIKE 'Binlog_snapshot_%'")
			if err != nil || len(rows) != 2 || rows[0][1].Text == "" {
				return span, cmp.Or(err, errBusy)
			}
			if own := offsetOf(connector.Row{rows[0][1], rows[1][1]}); i == 0 {
				at = own
			} else if own != at {
				apart = append(apart, conn)
			}
		}
	}
	closeAll(apart)
	s.conns = slices.DeleteFunc(s.conns, func(conn *wire.Conn) bool { return slices.Contains(apart, conn) })
	row, err := s.conns[0].QueryRow(ctx, fmt.Sprintf("SELECT BINLOG_GTID_POS(%s, %d)", schema.QuoteText(at.File), at.At))
	if err != nil || row[0].State != connector.Present {
		return span, cmp.Or(err, errBusy)
	}
	gtids, err := binlog.ParsePosition(row[0].Text)
	return connector.Span{From: connector.Position(gtids.String()), To: connector.Position(gtids.String())}, err
}

var errUnlistedXA = fmt.Errorf("%w. This server uses XA, and before MySQL 8.0.30 a snapshot without a lock then needs: "+
	"GRANT XA_RECOVER_ADMIN ON *.* TO the account", errBusy)

// withoutXA gives errBusy if an XA COMMIT may have run beside begin, on a server that logs one before it is visible.
func (s *snapshot) withoutXA(ctx context.Context, begin func(context.Context) (connector.Span, error)) (span connector.Span, err error) {
	const commits = "SHOW GLOBAL STATUS LIKE 'Com_xa_commit'"
	before, err := s.conns[0].QueryRow(ctx, commits)
	if err != nil {
		return span, err
	}
	prepared, err := s.conns[0].Query(ctx, "XA RECOVER")
	if len(prepared) > 0 {
		return span, errBusy
	} else if err != nil && before[1].Text != "0" {
		return span, errUnlistedXA
	}
	if span, err = begin(ctx); err != nil {
		return span, err
	}
	after, err := s.conns[0].QueryRow(ctx, commits)
	if err == nil && after[1] != before[1] {
		err = errBusy
	}
	return span, err
}
