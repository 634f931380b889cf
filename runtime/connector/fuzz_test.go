package connector

import (
	"encoding/json"
	"math/big"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"
)

// FuzzLike compares the matcher with a regular expression.
func FuzzLike(f *testing.F) {
	f.Add("a%é_b\n", `%\%é\_%_`)
	f.Fuzz(func(t *testing.T, text, pattern string) {
		expression, escaped := "", false
		for _, r := range pattern {
			part, special := map[rune]string{'%': ".*", '_': ".", '\\': ""}[r]
			if escaped || !special {
				part = regexp.QuoteMeta(string(r))
			}
			expression, escaped = expression+part, r == '\\' && !escaped
		}
		reference, err := regexp.Compile("(?s)^" + expression + "$")
		if err != nil || escaped || !utf8.ValidString(text) || !utf8.ValidString(pattern) {
			return
		}
		if want := reference.MatchString(text); like(text, pattern) != want {
			t.Errorf("%q like %q should be %t", text, pattern, want)
		}
	})
}

// FuzzDecimalOrder compares the order of canonical numbers with that of the fractions which their literals spell.
func FuzzDecimalOrder(f *testing.F) {
	f.Add("-0.50", "-.5e0")
	f.Add("9.99", "10")
	f.Fuzz(func(t *testing.T, a, b string) {
		of := Type{Kind: Decimal}
		x, errX := of.Parse(a)
		y, errY := of.Parse(b)
		if errX != nil || errY != nil {
			return
		}
		p, okP := new(big.Rat).SetString(strings.TrimSpace(a))
		q, okQ := new(big.Rat).SetString(strings.TrimSpace(b))
		if okP && okQ && (of.Compare(x, y) != p.Cmp(q) || (of.Normal(x) == of.Normal(y)) != (p.Cmp(q) == 0)) {
			t.Errorf("%s and %s compare as %d", x, y, of.Compare(x, y))
		}
	})
}

func FuzzStoredValue(f *testing.F) {
	f.Add("\xff\x00<\u2028", uint8(Unfit))
	f.Fuzz(func(t *testing.T, text string, state uint8) {
		var back Value
		value := Value{Text: text, State: State(state)}
		stored, err := json.Marshal(value)
		if err != nil || json.Unmarshal(stored, &back) != nil || back != value {
			t.Errorf("%#v comes back as %#v, %v", value, back, err)
		}
	})
}
