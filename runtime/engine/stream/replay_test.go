package stream

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/rowsync/terraform-provider-rowsync/internal/testdb"
	"github.com/rowsync/terraform-provider-rowsync/internal/testenv"
	"github.com/rowsync/terraform-provider-rowsync/runtime/connector"
	"github.com/rowsync/terraform-provider-rowsync/runtime/connector/postgres"
	"github.com/rowsync/terraform-provider-rowsync/runtime/engine/apply"
	"github.com/rowsync/terraform-provider-rowsync/runtime/engine/ledger"
	"github.com/rowsync/terraform-provider-rowsync/runtime/engine/mapping"
)

// replay is a table of only a key and a large value, which the log leaves out of an update that moves the row.
type replay struct {
	*testing.T
	source, target *testdb.DB
	config         Config
	route          *Route
}

func newReplay(t *testing.T) *replay {
	t.Parallel()
	r, ctx := &replay{T: t, source: testdb.Postgres(t), target: testdb.Postgres(t)}, t.Context()
	name := connector.TableName{Schema: "public", Name: "doc"}
	open := func(db *testdb.DB) (connector.Database, *connector.Table) {
		db.Exec(t, "CREATE TABLE doc (id int PRIMARY KEY, body text); ALTER TABLE doc ALTER body SET STORAGE EXTERNAL")
		opened, err := postgres.Open(ctx, db.Config())
		testenv.Must(t, err)
		t.Cleanup(opened.Close)
		found, err := opened.Describe(ctx, []connector.TableName{name})
		testenv.Must(t, err)
		return opened, found[0]
	}
	source, from := open(r.source)
	target, to := open(r.target)
	plan, findings := mapping.NewPlan(mapping.Match{Rules: &mapping.Rules{}, Source: name, Target: name}, from, mapping.Options{Target: target.Info()})
	testenv.Must(t, findings.Err())
	m, findings := plan.Bind(to)
	testenv.Must(t, findings.Err())

	session, err := target.Session(ctx, "test")
	testenv.Must(t, err)
	t.Cleanup(session.Close)
	book, err := ledger.Open(ctx, target, session, "test")
	testenv.Must(t, err)
	testenv.Must(t, book.Claim(ctx, target, session))

	capture := connector.Capture{ID: r.source.Name, Tables: []connector.Subscription{{Table: from}}}
	capture.Anchor, err = source.Log().Attach(ctx, capture)
	testenv.Must(t, err)
	t.Cleanup(func() { testenv.Must(t, source.Log().Release(context.Background(), capture)) })
	r.route = &Route{Table: apply.NewTable(m, nil), Filled: true}
	r.config = Config{
		Source: source, Log: source.Log(), Capture: capture, Routes: []*Route{r.route}, Gauge: &Gauge{}, Logger: slog.New(slog.DiscardHandler),
		Writer: &apply.Writer{Session: session, Target: &apply.Target{Ledger: book, Counts: &apply.Counts{}}},
	}
	r.route.Extend = func(ctx context.Context) (connector.Position, error) { return r.config.Log.Barrier(ctx, capture) }
	return r
}

func (r *replay) now() connector.Position {
	position, err := r.config.Log.Barrier(r.Context(), r.config.Capture)
	testenv.Must(r, err)
	return position
}

// load copies some keys, as a chunk does.
func (r *replay) load(where string) {
	r.target.Exec(r, "DELETE FROM doc WHERE "+where)
	for _, row := range r.source.Query(r, "SELECT id, body FROM doc WHERE "+where) {
		r.target.Exec(r, "INSERT INTO doc VALUES ("+strings.Replace(row, "|", ", '", 1)+"')")
	}
}

// follow streams as a task does: until the table is level, and then strictly.
func (r *replay) follow(from, until connector.Position) {
	r.config.From, r.config.Goal, r.route.Until = from, until, until
	for range 2 {
		s := New(r.config)
		_, err := s.Run(r.Context(), func() error { return nil })
		testenv.Must(r, err)
		r.config.From, r.config.Goal, r.route.Until = s.stored, r.now(), ""
	}
	testdb.Equal(r, r.source, r.target)
}

func large(n int) string { return fmt.Sprintf("repeat('%04d', 1000)", n) }

func swap(a, b int) string {
	return fmt.Sprintf("UPDATE doc SET id = -1 WHERE id = %d; UPDATE doc SET id = %[1]d WHERE id = %d; UPDATE doc SET id = %[2]d WHERE id = -1", a, b)
}

// The values that are read for the first swap are those of after the second, which lies past the load.
func TestAReplayCarriesNoValueToAnotherRow(t *testing.T) {
	r := newReplay(t)
	r.source.Exec(t, fmt.Sprintf("INSERT INTO doc VALUES (1, %s), (2, %s)", large(1), large(2)))
	from := r.now()
	r.source.Exec(t, swap(1, 2))
	r.load("true")
	until := r.now()
	r.source.Exec(t, swap(1, 2))
	r.follow(from, until)
}

func TestAReplayEndsWhileOtherRowsKeepMoving(t *testing.T) {
	r := newReplay(t)
	r.source.Exec(t, fmt.Sprintf("INSERT INTO doc SELECT g, %s || g FROM generate_series(1, 4) g", large(0)))
	from := r.now()
	r.source.Exec(t, swap(1, 2))
	r.load("true")
	extend, extensions := r.route.Extend, 0
	r.route.Extend = func(ctx context.Context) (connector.Position, error) {
		if extensions++; extensions > 10 {
			return "", fmt.Errorf("the replay was extended %d times", extensions)
		}
		if _, err := r.source.SQL().Exec(swap(3, 4) + "; UPDATE doc SET id = id WHERE id = 1"); err != nil {
			return "", err
		}
		return extend(ctx)
	}
	r.follow(from, r.now())
}

// Rows are loaded at three moments, and the source is written to during the replay too.
func TestAReplayEndsWithTheSourcesRows(t *testing.T) {
	r, random := newReplay(t), rand.New(rand.NewPCG(1, 1))
	write := func(n int) error {
		for range n {
			a, b, value := random.IntN(6), random.IntN(6), large(random.IntN(10_000))
			scripts := []string{
				swap(a, b), swap(a, b),
				fmt.Sprintf("DELETE FROM doc WHERE id = %d; UPDATE doc SET id = %[1]d WHERE id = %d", a, b),
				fmt.Sprintf("UPDATE doc SET id = id WHERE id = %d", a),
				fmt.Sprintf("INSERT INTO doc VALUES (%d, %s) ON CONFLICT (id) DO UPDATE SET body = excluded.body", a, value),
				fmt.Sprintf("INSERT INTO doc VALUES (%d, %s) ON CONFLICT (id) DO NOTHING", a, value),
			}
			if _, err := r.source.SQL().Exec(scripts[random.IntN(len(scripts))]); err != nil {
				return err
			}
		}
		return nil
	}
	extend, left := r.route.Extend, 0
	r.route.Extend = func(ctx context.Context) (connector.Position, error) {
		if left--; left > 0 {
			if err := write(3); err != nil {
				return "", err
			}
		}
		return extend(ctx)
	}
	for range 15 {
		testenv.Must(t, write(5))
		from := r.now()
		for part := range 3 {
			r.load(fmt.Sprint("id % 3 = ", part))
			testenv.Must(t, write(3))
		}
		until := r.now()
		testenv.Must(t, write(4))
		left = 4
		r.follow(from, until)
	}
}
