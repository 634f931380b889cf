package mapping

import (
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/rowsync/terraform-provider-rowsync/internal/api"
	"github.com/rowsync/terraform-provider-rowsync/runtime/connector"
)

// FuzzFilter holds that a literal which a filter accepts is equal to itself under every operator.
func FuzzFilter(f *testing.F) {
	for i, c := range fits {
		f.Add(uint8(i), c.value)
	}
	f.Fuzz(func(t *testing.T, which uint8, literal string) {
		table := &connector.Table{Columns: []connector.Column{{Name: "c", Type: fits[int(which)%len(fits)].to}}}
		value, invalid := parseLiteral(table.Columns[0].Type, literal)
		for op, want := range map[api.Operator]bool{
			api.OpEq: true, api.OpIn: true, api.OpLe: true, api.OpGe: true, api.OpNe: false, api.OpNotIn: false, api.OpLt: false, api.OpGt: false,
		} {
			filter, findings := ParseFilter(where("c", op, literal), table, time.Time{})
			if findings.Err() != nil {
				continue
			}
			if invalid != nil || filter.Match(table, connector.Row{connector.Of(value)}) != want || filter.Match(table, connector.Row{{}}) {
				t.Errorf("%q %s itself should be %t, and false for NULL: %v", literal, op, want, invalid)
			}
		}
	})
}

// FuzzGlob holds that a name is matched by itself, its escaped form and a star in any letter case, and that the
// escaped form matches no longer name.
func FuzzGlob(f *testing.F) {
	f.Add(`Or/d[e]r*\`, "_email")
	escape := strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`)
	f.Fuzz(func(t *testing.T, start, end string) {
		name := "a" + start + end + "z"
		if !utf8.ValidString(start) || !utf8.ValidString(end) {
			return
		}
		for _, glob := range []string{name, "*", escape.Replace(name), "A" + escape.Replace(start) + "*", "?*" + escape.Replace(strings.ToLower(end)) + "Z"} {
			if !matches(glob, name) {
				t.Errorf("%q does not match %q", glob, name)
			}
		}
		if matches(escape.Replace(name), name+"2") {
			t.Errorf("%q matches a longer name", escape.Replace(name))
		}
	})
}
