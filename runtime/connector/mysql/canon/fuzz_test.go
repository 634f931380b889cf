package canon

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"testing"
	"unicode/utf16"

	"github.com/rowsync/terraform-provider-rowsync/internal/testenv"
)

// FuzzUnicode holds that text which is accepted comes back as the same bytes, and that all Unicode is accepted.
func FuzzUnicode(f *testing.F) {
	f.Add([]byte("\x00a\xd8=\xde\x00"))
	encodings := map[string]func(text string) any{
		"utf16":   func(text string) any { return utf16.Encode([]rune(text)) },
		"utf32":   func(text string) any { return []rune(text) },
		"utf8mb4": func(text string) any { return []byte(string([]rune(text))) },
	}
	f.Fuzz(func(t *testing.T, raw []byte) {
		for name, units := range encodings {
			set, err := Learn(t.Context(), name, 4, nil)
			testenv.Must(t, err)
			encode := func(text string) []byte {
				data, _ := binary.Append(nil, binary.BigEndian, units(text))
				return data
			}
			if text, err := set.Decode(string(raw)); err == nil && !bytes.Equal(encode(text), raw) {
				t.Errorf("%s %x is read as %q", name, raw, text)
			}
			valid := string(bytes.Runes(raw))
			if text, err := set.Decode(string(encode(valid))); text != valid {
				t.Errorf("%s %q is read as %q, %v", name, valid, text, err)
			}
		}
	})
}

// FuzzMarkJSON holds that marks leave a document the same JSON.
func FuzzMarkJSON(f *testing.F) {
	f.Add(`{"a\\": [1.5, "x\"", {"b": 7}]}`, "2,-5")
	f.Fuzz(func(t *testing.T, text, types string) {
		var want, got bytes.Buffer
		marked := MarkJSON(text, types)
		if json.Compact(&want, []byte(text)) == nil && (json.Compact(&got, []byte(marked)) != nil || got.String() != want.String()) {
			t.Errorf("%s became %s", text, marked)
		}
	})
}
