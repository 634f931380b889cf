package mapping_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rowsync/terraform-provider-rowsync/internal/api"
	"github.com/rowsync/terraform-provider-rowsync/internal/testdb"
	"github.com/rowsync/terraform-provider-rowsync/internal/testenv"
	"github.com/rowsync/terraform-provider-rowsync/internal/testpair"
	"github.com/rowsync/terraform-provider-rowsync/runtime/connector"
	"github.com/rowsync/terraform-provider-rowsync/runtime/engine/mapping"
)

func TestMain(m *testing.M) { testdb.Main(m) }

// sample is a column's type on each engine, values to store in it, and further literals to compare it with.
type sample struct {
	postgres, mysql  string
	values, literals []string
}

var (
	words    = []string{"", "a", "A", "a ", "ä", "ab", "B", "b", "a%", "a_", `a\b`, "it's", "a\tb", "a\t", "ß", "ss", "€"}
	patterns = []string{"a%", "A%", "_", "__", "%", "% ", `a\%`, `a\_`, `%\\%`, "%ä%", "%'%", `\a`, "%e%", "😀"}
	moments  = []string{"1970-01-02 00:00:00", "2026-10-25 00:30:00", "2026-10-25 01:30:00", "2026-10-25 01:30:00.001", "2026-10-25 02:30:00"}
	samples  = []sample{
		{"smallint", "tinyint", []string{"-128", "-1", "0", "9", "10", "127"}, []string{"1e1", "true"}},
		{"numeric(20)", "bigint unsigned", []string{"0", "9007199254740992", "9007199254740993", "18446744073709551615"}, nil},
		{"numeric(30,10)", "decimal(30,10)", []string{"-1.5", "0", "1.50", "12345678901234567890.0000000001", "12345678901234567890.0000000002"}, nil},
		{"real", "float", []string{"-1", "0", "0.1", "0.3", "16777216", "1e30"}, []string{"16777217"}},
		{"double precision", "double", []string{"0", "0.1", "0.30000000000000004", "0.3", "1e300"}, nil},
		{"boolean", "boolean", []string{"0", "1"}, []string{"yes", "False"}},
		{`varchar(10) collate loose`, "varchar(10) collate utf8mb4_general_ci", append([]string{"😀", "😁"}, words...), patterns},
		{`text collate "und-x-icu"`, "text character set latin1", words, patterns},
		{"char(4)", "char(4)", words, patterns},
		{"mood", "enum('sad','OK','happy')", []string{"sad", "OK", "happy"}, []string{"ok", "%a%", "o%"}},
		{"bytea", "varbinary(4)", []string{"", "a", "A", "a ", "ab"}, []string{"0x6100", "0xff"}},
		{"uuid", "char(36)", []string{"00000000-0000-1000-8000-000000000002", "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"}, nil},
		{"date", "date", []string{"1000-01-01", "2026-12-31", "2027-01-01", "9999-12-31"}, []string{"1 Jan 2027"}},
		{"time(3)", "time(3)", []string{"00:00:00", "09:30:00", "09:30:00.5", "23:59:59"}, []string{"9:30", "-10:00", "100:00"}},
		{"timestamp(3)", "datetime(3)", moments, []string{"2026-10-25T01:30"}},
		{"timestamptz(3)", "timestamp(3) null", moments, []string{"2026-10-25T02:30+01:00", "2026-10-25T02:30+02:00"}},
	}
	operators = []api.Operator{
		api.OpEq, api.OpNe, api.OpLt, api.OpLe, api.OpGt, api.OpGe, api.OpIn, api.OpNotIn, api.OpBetween, api.OpLike, api.OpLike, api.OpIsNull, api.OpNotNull,
	}
)

func createSamples(t *testing.T, db testpair.Side) {
	t.Helper()
	columns, rows := []string{"id int primary key"}, make([]string, 40)
	for id := range rows {
		rows[id] = fmt.Sprint("(", id)
	}
	for i, s := range samples {
		columns = append(columns, fmt.Sprintf("c%d %s", i, map[api.Engine]string{api.Postgres: s.postgres, api.MySQL: s.mysql}[db.Engine]))
		for id := range rows {
			value := "null"
			if n := (id + i) % (len(s.values) + 1); n < len(s.values) {
				value = "'" + strings.ReplaceAll(s.values[n], "'", "''") + "'"
			}
			rows[id] += ", " + value
		}
	}
	setup := `set time_zone = '+00:00', sql_mode = 'STRICT_ALL_TABLES,NO_BACKSLASH_ESCAPES';`
	if db.Engine == api.Postgres {
		setup = `set timezone = 'UTC'; create type mood as enum ('sad', 'OK', 'happy');
			create collation loose (provider = icu, locale = 'und-u-ks-level1', deterministic = false);`
	}
	db.Exec(t, setup+"create table t ("+strings.Join(columns, ", ")+"); insert into t values "+strings.Join(rows, "), ")+")")
}

// randomComparison returns one that ParseFilter accepts.
func randomComparison(random *rand.Rand, table *connector.Table) api.Comparison {
	for {
		i := random.IntN(len(samples))
		c := api.Comparison{Column: fmt.Sprint("c", i), Op: operators[random.IntN(len(operators))]}
		literals := slices.Concat(samples[i].values, samples[i].literals)
		for range random.IntN(3) {
			c.Values = append(c.Values, literals[random.IntN(len(literals))])
		}
		if _, findings := mapping.ParseFilter([]api.Condition{{Comparison: c}}, table, time.Time{}); findings == nil {
			return c
		}
	}
}

func TestDatabasesFilterAsMatchDoes(t *testing.T) {
	for _, kind := range testdb.Kinds {
		t.Run(string(kind), func(t *testing.T) {
			db := testpair.NewSide(t, kind)
			if kind == testdb.KindPostgres && db.Value(t, "SELECT count(*) FROM pg_collation WHERE collprovider = 'i'") == "0" {
				t.Skip("this PostgreSQL was built without ICU")
			}
			createSamples(t, db)
			table := db.Describe(t, "t")
			snapshot := db.Snapshot(t, table)
			defer snapshot.Close()
			read := func(filter connector.Filter) (rows []connector.Row) {
				testenv.Must(t, snapshot.Read(t.Context(), connector.Query{Table: table, Where: filter}, func(row connector.Row) error {
					rows = append(rows, row)
					return nil
				}))
				slices.SortFunc(rows, func(a, b connector.Row) int { return strings.Compare(a[0].Text, b[0].Text) })
				return rows
			}
			all, random, failures := read(nil), rand.New(rand.NewPCG(1, 2)), 0
			for round := 0; round < 2000 && failures < 10; round++ {
				conditions := []api.Condition{{Comparison: randomComparison(random, table)}}
				if round%5 == 0 {
					conditions = append(conditions, api.Condition{Any: []api.Comparison{randomComparison(random, table), randomComparison(random, table)}})
				}
				filter, _ := mapping.ParseFilter(conditions, table, time.Time{})
				want := slices.DeleteFunc(slices.Clone(all), func(row connector.Row) bool { return !filter.Match(table, row) })
				if got := read(filter); !slices.EqualFunc(got, want, slices.Equal) {
					failures++
					t.Errorf("%q on %s: the database passes %d rows, Match %d", conditions, table.Columns[filter[0][0].Column].Type.Native, len(got), len(want))
				}
			}
		})
	}
}
