package oracle

import (
	"fmt"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/rowsync/terraform-provider-rowsync/runtime/connector"
)

func FuzzPosition(f *testing.F) {
	f.Add("10737419121/0001.00a.10@5", " 10737419121 ")
	f.Fuzz(func(t *testing.T, first, second string) {
		a, err := parsePosition(connector.Position(first))
		if again, _ := parsePosition(a.text()); err == nil && again != a {
			t.Errorf("%+v comes back as %+v", a, again)
		}
		b, _ := parsePosition(connector.Position(second))
		if same := a.scn == b.scn && a.record == b.record; !a.covers(b) && !b.covers(a) || same != (a.covers(b) && b.covers(a)) {
			t.Errorf("%+v and %+v have no order", a, b)
		}
	})
}

// FuzzValues holds that a value which was read, written back and read again is the same.
func FuzzValues(f *testing.F) {
	natives := []string{"NUMBER", "NUMBER(9,2)", "BINARY_FLOAT", "BINARY_DOUBLE", "TIMESTAMP(9)", "INTERVAL DAY TO SECOND"}
	for i, text := range []string{"-1.5E+40", ".5", "-Inf", "1.0E-300", "-0044-03-15 09:30:00.250", "-001 02:03:04.500"} {
		f.Add(uint8(i), text)
	}
	columns := tableOf(natives...).Columns
	f.Fuzz(func(t *testing.T, which uint8, text string) {
		of := columns[int(which)%len(columns)].Type
		value, err := canonical(of, text)
		// An offset can take a time past the years that Oracle has.
		if err != nil || strings.HasPrefix(value, "10000-") {
			return
		}
		if again, err := canonical(of, printed(of, value)); again != value {
			t.Errorf("%s %q gives %q, and that gives %q, %v", of.Native, text, value, again, err)
		}
	})
}

// FuzzInstants holds that a time is the same instant under any offset, also across the start of the era.
func FuzzInstants(f *testing.F) {
	f.Add(int64(1800000000), int16(330))
	f.Add(time.Date(1, 1, 1, 0, 30, 0, 0, time.UTC).Unix(), int16(-120))
	f.Fuzz(func(t *testing.T, seconds int64, minutes int16) {
		moment := time.Unix(seconds, 0).In(time.FixedZone("", int(minutes)%840*60))
		year := fmt.Sprintf(" %04d", moment.Year())
		if moment.Year() < 1 {
			year = fmt.Sprintf("-%04d", 1-moment.Year())
		}
		if moment.Year() < -4711 || moment.Year() > 9999 {
			return
		}
		text := year + moment.Format("-01-02 15:04:05 -07:00")
		got, err := canonicalTime(text)
		if want := (connector.Type{Kind: connector.Instant}).FormatTime(moment); got != want {
			t.Errorf("%q gives %q, %v; want %q", text, got, err, want)
		}
	})
}

// FuzzMentions holds that DDL is seen to name a table whatever a comment before it holds.
func FuzzMentions(f *testing.F) {
	f.Add("why", "Order Lines")
	f.Add(`a 3" disk`, "ORDERS")
	f.Fuzz(func(t *testing.T, comment, name string) {
		if name == "" || strings.Contains(name, `"`) || strings.Contains(comment, "*/") || !utf8.ValidString(name) {
			return
		}
		for _, lead := range []string{"/* " + comment + " */ ", "-- " + strings.ReplaceAll(comment, "\n", " ") + "\n"} {
			ddl := lead + `ALTER TABLE orders EXCHANGE PARTITION p WITH TABLE "` + name + `"`
			if !mentions(ddl, "ORDERS") || !mentions(ddl, name) || !moves.MatchString(ddl) || !truncates.MatchString(lead+"TRUNCATE TABLE t") {
				t.Errorf("%s is not understood", ddl)
			}
		}
	})
}
