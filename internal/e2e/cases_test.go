package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/rowsync/terraform-provider-rowsync/internal/e2e/rig"
	"github.com/rowsync/terraform-provider-rowsync/internal/testdb"
	"github.com/rowsync/terraform-provider-rowsync/internal/testenv"
)

// sqlCase is a file of testdata/cases, whose README has the format.
type sqlCase struct {
	// needs is a MySQL setting that not every version has.
	needs                   string
	engines                 []string
	before, during, stopped string
	ownServer               bool
}

func TestCases(t *testing.T) {
	t.Parallel()
	files, _ := filepath.Glob("testdata/cases/*.sql")
	if len(files) == 0 {
		t.Fatal("no cases")
	}
	for _, file := range files {
		c := readCase(t, file)
		for _, engine := range c.engines {
			t.Run(strings.TrimSuffix(filepath.Base(file), ".sql")+"/"+engine, func(t *testing.T) {
				t.Parallel()
				c.run(t, testdb.Kind(engine))
			})
		}
	}
}

var serverWide = regexp.MustCompile(`(?i)SET GLOBAL|\bserver_id\b`)

func readCase(t *testing.T, file string) sqlCase {
	text, err := os.ReadFile(file)
	testenv.Must(t, err)
	c := sqlCase{ownServer: serverWide.Match(text)}
	sections := map[string]*string{"before": &c.before, "during": &c.during, "stopped": &c.stopped}
	section := new(string)
	for line := range strings.Lines(string(text)) {
		if name, ok := strings.CutPrefix(line, "-- @"); ok {
			if section = sections[strings.TrimSpace(name)]; section == nil {
				t.Fatalf("%s: unknown section %s", file, name)
			}
		} else if engines, ok := strings.CutPrefix(line, "-- engines:"); ok {
			c.engines = strings.Fields(engines)
		} else if setting, ok := strings.CutPrefix(line, "-- needs:"); ok {
			c.needs = strings.TrimSpace(setting)
		} else if expect, ok := strings.CutPrefix(line, "-- expect:"); ok && strings.TrimSpace(expect) != "equal" {
			t.Fatalf("%s: unknown expectation %s", file, expect)
		} else {
			*section += line
		}
	}
	if len(c.engines) == 0 {
		t.Fatalf("%s names no engines", file)
	}
	return c
}

func (c sqlCase) run(t *testing.T, kind testdb.Kind) {
	var source *testdb.DB
	if c.ownServer {
		source = testdb.Start(t, kind, testdb.Options{}).Database(t)
	} else {
		source = testdb.New(t, kind)
	}
	if c.needs != "" && source.Query(t, "SHOW VARIABLES LIKE '"+c.needs+"'") == nil {
		t.Skipf("the server is too old to have %s", c.needs)
	}
	target := testdb.New(t, kind)
	// MySQL cases change settings that need more than the task's account has.
	send := source.AdminScript
	if kind == testdb.KindPostgres {
		send = source.Script
	}
	send(t, c.before)
	runtime := rig.Serve(t)
	runtime.Replicate(t, source, target)
	testdb.Equal(t, source, target)

	send(t, c.during)
	converge(t, runtime, source, target)

	if c.stopped != "" {
		runtime.Kill(t)
		send(t, c.stopped)
		runtime.Start(t)
		converge(t, runtime, source, target)
	}
}
