package sqlserver

import (
	"bytes"
	"encoding/binary"
	"testing"
	"unicode/utf16"

	"github.com/rowsync/terraform-provider-rowsync/runtime/connector"
)

// FuzzUTF16 holds that just those bytes are accepted which come back the same from the standard library.
func FuzzUTF16(f *testing.F) {
	f.Add([]byte("a\x00=\xd8\x00\xde\xfd\xff"))
	f.Add([]byte("\x00\xde=\xd8"))
	f.Fuzz(func(t *testing.T, raw []byte) {
		units := make([]uint16, len(raw)/2)
		_, _ = binary.Decode(raw, binary.LittleEndian, units)
		want := utf16.Decode(units)
		again, _ := binary.Append(nil, binary.LittleEndian, utf16.Encode(want))
		if got, err := decodeUTF16(raw); (err == nil) != bytes.Equal(again, raw) || err == nil && got != string(want) {
			t.Errorf("got %q, %v; want %q", got, err, string(want))
		}
	})
}

// FuzzLSN holds that a position comes back from its text, and that texts sort as their positions do.
func FuzzLSN(f *testing.F) {
	f.Add("000000c1:00001d6f:0004", " 0x000000C100001D6FFFFF")
	f.Fuzz(func(t *testing.T, first, second string) {
		a, err := parseLSN(connector.Position(first))
		if again, _ := parseLSN(a.position()); err == nil && again != a {
			t.Errorf("%s comes back as %s", a, again)
		}
		if b, _ := parseLSN(connector.Position(second)); a.before(b) != (a.String() < b.String()) || a.before(b) && b.before(a.next()) {
			t.Errorf("%s and %s are out of order", a, b)
		}
	})
}
