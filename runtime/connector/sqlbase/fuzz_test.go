package sqlbase

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/rowsync/terraform-provider-rowsync/internal/api"
	"github.com/rowsync/terraform-provider-rowsync/runtime/connector"
)

// FuzzSpell holds that no text which gets a name can be more than a type.
func FuzzSpell(f *testing.F) {
	f.Add("timestamp(3) with time zone")
	f.Add("number(*, -2)); drop table t --")
	f.Fuzz(func(t *testing.T, native string) {
		if Spell(native).Name == "" {
			return
		}
		for i, part := range strings.Split(strings.ReplaceAll(native, ")", "("), "(") {
			if inside := i%2 == 1; strings.ContainsAny(part, `;'"/[`) || strings.Contains(part, "--") || !inside && strings.ContainsAny(part, ",*-") {
				t.Errorf("%q passes for a type", native)
			}
		}
		if strings.Count(native, "(") != strings.Count(native, ")") {
			t.Errorf("%q leaves a bracket open", native)
		}
	})
}

// FuzzLikePattern holds that a rewritten pattern matches what the original does.
func FuzzLikePattern(f *testing.F) {
	f.Add(`[\a%\_\\`, `[ab_\`)
	table := &connector.Table{Columns: []connector.Column{{Type: connector.Type{Kind: connector.Text}}}}
	f.Fuzz(func(t *testing.T, pattern, text string) {
		matches := func(pattern string) bool {
			return connector.Filter{{{Op: api.OpLike, Values: []string{pattern}}}}.Match(table, connector.Row{connector.Of(text)})
		}
		pattern += "." // A filter's pattern ends in no lone backslash.
		if text += "."; utf8.ValidString(pattern) && matches(pattern) != matches(LikePattern(pattern, "%_[")) {
			t.Errorf("%q and %q disagree on %q", pattern, LikePattern(pattern, "%_["), text)
		}
	})
}
