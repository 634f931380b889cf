package apply_test

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"

	"github.com/rowsync/terraform-provider-rowsync/internal/api"
	"github.com/rowsync/terraform-provider-rowsync/internal/testdb"
	"github.com/rowsync/terraform-provider-rowsync/internal/testenv"
	"github.com/rowsync/terraform-provider-rowsync/runtime/connector"
	"github.com/rowsync/terraform-provider-rowsync/runtime/connector/mysql"
	"github.com/rowsync/terraform-provider-rowsync/runtime/connector/postgres"
	"github.com/rowsync/terraform-provider-rowsync/runtime/engine/apply"
	"github.com/rowsync/terraform-provider-rowsync/runtime/engine/ledger"
	"github.com/rowsync/terraform-provider-rowsync/runtime/engine/mapping"
)

func TestMain(m *testing.M) { testdb.Main(m) }

// bench is a real target with a keyed table and a keyless one, each mapped from its own like.
type bench struct {
	*testdb.DB
	ctx            context.Context
	writer         *apply.Writer
	keyed, keyless *apply.Table
}

func onEachEngine(t *testing.T, task api.Task, test func(*testing.T, *bench)) {
	drivers := map[testdb.Kind]connector.Driver{testdb.KindPostgres: postgres.Open, testdb.KindMariaDB: mysql.Open}
	for kind, open := range drivers {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			b := &bench{DB: testdb.New(t, kind), ctx: t.Context()}
			b.Exec(t, `CREATE TABLE keyed (id int PRIMARY KEY, handle int UNIQUE, body text, n int)`)
			b.Exec(t, `CREATE TABLE keyless (a int, b int)`)
			db, err := open(b.ctx, b.Config())
			testenv.Must(t, err)
			t.Cleanup(db.Close)
			session, err := db.Session(b.ctx, "test")
			testenv.Must(t, err)
			t.Cleanup(session.Close)
			book, err := ledger.Open(b.ctx, db, session, "test")
			testenv.Must(t, err)
			testenv.Must(t, book.Claim(b.ctx, db, session))
			b.writer = &apply.Writer{Session: session, Target: &apply.Target{Ledger: book, Policy: apply.PolicyOf(task), Counts: &apply.Counts{}}}
			b.keyed, b.keyless = b.table(t, db, "keyed"), b.table(t, db, "keyless")
			testenv.Must(t, book.Update(b.ctx, session, "", func() error { return book.Own(b.ctx, session, b.keyed.Target.TableName) }))
			test(t, b)
		})
	}
}

func (b *bench) table(t *testing.T, db connector.Database, table string) *apply.Table {
	name := connector.TableName{Schema: b.Schema(), Name: table}
	found, err := db.Describe(b.ctx, []connector.TableName{name})
	testenv.Must(t, err)
	match := mapping.Match{Rules: &mapping.Rules{}, Source: name, Target: name}
	plan, findings := mapping.NewPlan(match, found[0], mapping.Options{Target: db.Info()})
	testenv.Must(t, findings.Err())
	m, findings := plan.Bind(found[0])
	testenv.Must(t, findings.Err())
	return apply.NewTable(m, nil)
}

// apply commits changes as a stream does, and returns how many came before the one that stops it.
func (b *bench) apply(t *rapid.T, changes []apply.Change) int {
	w := b.writer
	must(t, w.Begin(b.ctx, ""))
	err := w.Write(b.ctx, changes)
	if err == nil {
		err = w.Commit(b.ctx, "")
	}
	if err == nil {
		return len(changes)
	}
	if !apply.Traceable(err) {
		t.Fatal(err)
	}
	must(t, w.Session.Rollback(b.ctx))
	must(t, w.Begin(b.ctx, ""))
	done, err := w.Trace(b.ctx, changes)
	if (err == nil) != (done == len(changes)) {
		t.Fatalf("Trace applied %d of %d changes, with the error %v", done, len(changes), err)
	}
	must(t, w.Commit(b.ctx, ""))
	return done
}

func must(t *rapid.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// model is the two tables, changed one row at a time.
type model struct {
	keyed   map[string]connector.Row
	keyless []connector.Row
}

func (m model) clone() model { return model{maps.Clone(m.keyed), slices.Clone(m.keyless)} }

// apply reports whether a database would take the change. A delete of a missing row is only counted.
func (m *model) apply(b *bench, c apply.Change) bool {
	if c.Table == b.keyless {
		if c.Op != connector.Insert {
			i := slices.IndexFunc(m.keyless, func(row connector.Row) bool { return slices.Equal(row, c.Before) })
			if i < 0 {
				return c.Op == connector.Delete
			}
			m.keyless = slices.Delete(m.keyless, i, i+1)
		}
		if c.Op != connector.Delete {
			m.keyless = append(m.keyless, c.After)
		}
		return true
	}
	key := c.Old()[0].Text
	old, exists := m.keyed[key]
	if c.Op == connector.Delete {
		delete(m.keyed, key)
		return true
	}
	if exists != (c.Op == connector.Update) {
		return false
	}
	row := slices.Clone(c.After)
	if row[2].State == connector.Unchanged {
		row[2] = old[2]
	}
	for id, other := range m.keyed {
		if id != key && (id == row[0].Text || row[1].State == connector.Present && other[1] == row[1]) {
			return false
		}
	}
	delete(m.keyed, key)
	m.keyed[row[0].Text] = row
	return true
}

func small(t *rapid.T, label string, limit int) connector.Value {
	if n := rapid.IntRange(0, limit).Draw(t, label); n > 0 {
		return connector.Of(strconv.Itoa(n))
	}
	return connector.Value{}
}

func id(t *rapid.T) connector.Value {
	return connector.Of(strconv.Itoa(rapid.IntRange(1, 6).Draw(t, "id")))
}

func keyedRow(t *rapid.T, key connector.Value) connector.Row {
	return connector.Row{key, small(t, "handle", 9), small(t, "body", 99), small(t, "n", 9)}
}

// history draws changes that a source could have made, and makes them.
func (m *model) history(t *rapid.T, b *bench, length int) (changes []apply.Change) {
	for range rapid.IntRange(0, length).Draw(t, "length") {
		c := apply.Change{Table: b.keyed}
		c.Op = rapid.SampledFrom([]connector.Op{connector.Insert, connector.Update, connector.Update, connector.Delete}).Draw(t, "op")
		if rapid.IntRange(0, 3).Draw(t, "table") == 0 {
			c.Table, c.After = b.keyless, connector.Row{small(t, "a", 2), small(t, "b", 1)}
			if len(m.keyless) == 0 {
				c.Op = connector.Insert
			} else if c.Op != connector.Insert {
				c.Before = rapid.SampledFrom(m.keyless).Draw(t, "row")
			}
		} else if c.After = keyedRow(t, id(t)); m.keyed[c.After[0].Text] == nil {
			c.Op = connector.Insert
		} else if c.Op == connector.Delete || rapid.IntRange(0, 3).Draw(t, "move") == 0 {
			c.Before, c.After[0] = connector.Row{c.After[0], {State: connector.Unknown}, {State: connector.Unknown}, {State: connector.Unknown}}, id(t)
		}
		if c.Op == connector.Update && c.Table == b.keyed && rapid.Bool().Draw(t, "unchanged") {
			c.After[2] = connector.Value{State: connector.Unchanged}
		}
		switch c.Op {
		case connector.Insert:
			c.Before = nil
		case connector.Delete:
			c.After = nil
		}
		if m.apply(b, c) {
			changes = append(changes, c)
		}
	}
	return changes
}

func lines(rows []connector.Row) (out []string) {
	for _, row := range rows {
		values := make([]string, len(row))
		for i, v := range row {
			if values[i] = v.Text; v.State == connector.Null {
				values[i] = "NULL"
			}
		}
		out = append(out, strings.Join(values, "|"))
	}
	return out
}

func (b *bench) contents(m model) map[string][]string {
	return map[string][]string{"keyed": lines(slices.Collect(maps.Values(m.keyed))), "keyless": lines(m.keyless)}
}

func (b *bench) fill(t *testing.T, m model) {
	for table, rows := range b.contents(m) {
		b.Exec(t, "DELETE FROM "+table)
		if rows != nil {
			b.Exec(t, fmt.Sprintf("INSERT INTO %s VALUES (%s)", table, strings.ReplaceAll(strings.Join(rows, "), ("), "|", ", ")))
		}
	}
}

func (b *bench) expect(t *testing.T, rt *rapid.T, m model) {
	for table, want := range b.contents(m) {
		got := b.Query(t, "SELECT * FROM "+table)
		if diff := cmp.Diff(want, got, cmpopts.SortSlices(strings.Compare), cmpopts.EquateEmpty()); diff != "" {
			rt.Fatalf("%s differs (-want +got):\n%s", table, diff)
		}
	}
}

func start(t *rapid.T, b *bench) model {
	m := model{keyed: map[string]connector.Row{}}
	m.history(t, b, 12)
	return m
}

// Sets give what single changes give, also where the target has drifted so that some change must stop the task.
func TestSetsEqualOrder(t *testing.T) {
	onEachEngine(t, api.Task{}, func(t *testing.T, b *bench) {
		rapid.Check(t, func(rt *rapid.T) {
			source := start(rt, b)
			target := source.clone()
			if rapid.Bool().Draw(rt, "drifted") {
				key := id(rt)
				if delete(target.keyed, key.Text); source.keyed[key.Text] == nil {
					target.keyed[key.Text] = connector.Row{key, {}, {}, {}}
				}
			}
			b.fill(t, target)
			changes := source.history(rt, b, 40)
			want := slices.IndexFunc(changes, func(c apply.Change) bool { return !target.apply(b, c) })
			if want < 0 {
				want = len(changes)
			}
			if got := b.apply(rt, changes); got != want {
				rt.Fatalf("stopped after %d of %d changes, want %d", got, len(changes), want)
			}
			b.expect(t, rt, target)
		})
	})
}

// Going back over changes that the target already has ends where they did.
func TestReplayIsHarmless(t *testing.T) {
	onEachEngine(t, api.Task{}, func(t *testing.T, b *bench) {
		rapid.Check(t, func(rt *rapid.T) {
			source := start(rt, b)
			var changes []apply.Change
			for range 30 {
				for _, c := range source.history(rt, b, 1) {
					if c.Table == b.keyed {
						// A stream reads the values that an update left out.
						if c.Manner = apply.Replay; c.After != nil {
							c.After = source.keyed[c.After[0].Text]
						}
						changes = append(changes, c)
					}
				}
			}
			b.fill(t, source)
			if done := b.apply(rt, changes); done != len(changes) {
				rt.Fatalf("stopped after %d of %d changes", done, len(changes))
			}
			b.expect(t, rt, source)
		})
	})
}

// No change is lost behind a rejected one, and a replay after the fix brings back no old value.
func TestRejectsKeepLaterChanges(t *testing.T) {
	onEachEngine(t, api.Task{WriteMode: api.FaultTolerant, StopOnErrors: new(int64(0))}, func(t *testing.T, b *bench) {
		rapid.Check(t, func(rt *rapid.T) {
			source := model{keyed: map[string]connector.Row{}}
			b.fill(t, source)
			b.Exec(t, "ALTER TABLE keyed ADD CONSTRAINT low CHECK (n < 7)")
			b.Exec(t, "ALTER TABLE keyless ADD CONSTRAINT one CHECK (a < 2)")
			fix := func() {
				b.Exec(t, "ALTER TABLE keyed DROP CONSTRAINT IF EXISTS low")
				b.Exec(t, "ALTER TABLE keyless DROP CONSTRAINT IF EXISTS one")
			}
			defer fix()
			for range 3 {
				changes := source.history(rt, b, 15)
				if done := b.apply(rt, changes); done != len(changes) {
					rt.Fatalf("stopped after %d of %d changes", done, len(changes))
				}
			}
			fix()
			result, err := b.writer.ReplayRejects(b.ctx, []*apply.Table{b.keyed, b.keyless}, "")
			must(rt, err)
			if result.Pending != 0 || b.writer.Counts.Pending.Load() != 0 {
				rt.Fatalf("%d rejects are left, and the count says %d", result.Pending, b.writer.Counts.Pending.Load())
			}
			b.expect(t, rt, source)
		})
	})
}

func TestALargeValueIsWrittenOnlyWhereItChanges(t *testing.T) {
	onEachEngine(t, api.Task{}, func(t *testing.T, b *bench) {
		row := func(id, body, n string) connector.Row {
			return connector.Row{connector.Of(id), {}, connector.Of(strings.Repeat(body, 9000)), connector.Of(n)}
		}
		b.Exec(t, "INSERT INTO keyed VALUES (1, NULL, 'kept', 0), (2, NULL, 'old', 0)")
		var changes []apply.Change
		for _, c := range []connector.Change{
			{Op: connector.Update, Before: row("1", "a", "0"), After: row("1", "a", "1")},
			{Op: connector.Update, Before: row("2", "a", "0"), After: row("2", "b", "1")},
			{Op: connector.Update, Before: row("2", "b", "1"), After: row("3", "b", "2")},
			{Op: connector.Insert, After: row("4", "c", "0")},
			{Op: connector.Update, Before: row("4", "c", "0"), After: row("4", "c", "1")},
		} {
			changes = append(changes, apply.Change{Change: c, Table: b.keyed})
		}
		testenv.Must(t, b.writer.Begin(b.ctx, ""))
		testenv.Must(t, b.writer.Write(b.ctx, changes))
		testenv.Must(t, b.writer.Commit(b.ctx, ""))
		got := b.Query(t, "SELECT id, left(body, 4), length(body), n FROM keyed ORDER BY id")
		if diff := cmp.Diff([]string{"1|kept|4|1", "3|bbbb|9000|2", "4|cccc|9000|1"}, got); diff != "" {
			t.Error(diff)
		}
	})
}
