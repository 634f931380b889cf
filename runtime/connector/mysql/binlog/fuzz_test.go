package binlog

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/rowsync/terraform-provider-rowsync/internal/testenv"
	"github.com/rowsync/terraform-provider-rowsync/runtime/connector"
)

// FuzzGTIDSets builds two sets from ranges, and compares their text and order with go-mysql's.
func FuzzGTIDSets(f *testing.F) {
	f.Add([]byte{1, 3, 9, 0, 5, 3}, []byte{2, 6})
	f.Fuzz(func(t *testing.T, first, second []byte) {
		build := func(ranges []byte) (Position, mysql.GTIDSet) {
			parts := []string{uuid + ":300"}
			for pair := range slices.Chunk(ranges[:min(len(ranges)&^1, 64)], 2) {
				parts = append(parts, fmt.Sprintf("%s%d:%d-%d", uuid[:35], pair[1]>>7, 1+int(pair[0]), 1+int(pair[0])+int(pair[1]&15)))
			}
			reference, err := mysql.ParseMysqlGTIDSet(strings.Join(parts, ","))
			testenv.Must(t, err)
			p := position(t, strings.Join(parts, ","))
			if p.String() != reference.String() {
				t.Errorf("got %s, want %s", p, reference)
			}
			return p, reference
		}
		a, referenceA := build(first)
		if b, referenceB := build(second); a.Covers(b) != referenceA.Contain(referenceB) {
			t.Errorf("%s covers %s: %t", a, b, a.Covers(b))
		}
	})
}

// FuzzDecimals stores a number as the server does, and wants it back.
func FuzzDecimals(f *testing.F) {
	f.Add([]byte{0, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 0, 5}, uint8(2), true)
	f.Fuzz(func(t *testing.T, digits []byte, scale uint8, negative bool) {
		if len(digits) == 0 || len(digits) > 65 || int(scale) > len(digits) {
			return
		}
		var raw []byte
		text, whole := "", len(digits)-int(scale)
		groups := slices.Concat([][]byte{digits[:whole%9]},
			slices.Collect(slices.Chunk(digits[whole%9:whole], 9)), slices.Collect(slices.Chunk(digits[whole:], 9)))
		for _, group := range groups {
			var n uint32
			for _, digit := range group {
				n, text = n*10+uint32(digit%10), text+fmt.Sprint(digit%10)
			}
			raw = append(raw, binary.BigEndian.AppendUint32(nil, n)[4-min((len(group)+1)/2, 4):]...)
		}
		want := strings.TrimSuffix(cmp.Or(strings.TrimLeft(text[:whole], "0"), "0")+"."+text[whole:], ".")
		if raw[0] ^= 0x80; negative {
			want = "-" + want
			for i := range raw {
				raw[i] = ^raw[i]
			}
		}
		if got, err := appendDecimal(nil, raw, len(digits), int(scale)); string(got) != want {
			t.Errorf("got %s, %v; want %s", got, err, want)
		}
	})
}

// FuzzJSONText holds that any string and integer come back from a binary document as the same JSON.
func FuzzJSONText(f *testing.F) {
	f.Add("k\"", "\x00é\n", int64(-1<<40))
	f.Fuzz(func(t *testing.T, key, text string, n int64) {
		if !utf8.ValidString(key) || !utf8.ValidString(text) || len(key) > 999 {
			return
		}
		// {key: [text, n]}, in containers with offsets of four bytes.
		le := binary.LittleEndian
		array := le.AppendUint32(append(le.AppendUint32(append(le.AppendUint64(nil, 2), jsonString), 26), jsonInt64), 18)
		array = append(binary.AppendUvarint(le.AppendUint64(array, uint64(n)), uint64(len(text))), text...)
		document := le.AppendUint16(le.AppendUint32(le.AppendUint64([]byte{largeObject}, 1), 19), uint16(len(key)))
		document = append(append(le.AppendUint32(append(document, largeArray), uint32(19+len(key))), key...), array...)

		got, err := appendDocument(nil, document)
		want, _ := json.Marshal(map[string][]any{key: {text, n}})
		if of := (connector.Type{Kind: connector.JSON, Rewrites: true}); err != nil || !json.Valid(got) || of.Normal(string(got)) != of.Normal(string(want)) {
			t.Errorf("got %s, %v; want %s", got, err, want)
		}
	})
}

// FuzzStatement holds that the parts of a query event come back, whatever settings follow those that are read.
func FuzzStatement(f *testing.F) {
	f.Add("shop", "DROP TABLE t", uint64(1<<32), uint16(255), []byte{5, 3, 'U', 'T', 'C'})
	f.Fuzz(func(t *testing.T, schema, text string, mode uint64, collation uint16, more []byte) {
		le, schema := binary.LittleEndian, schema[:min(len(schema), 255)]
		settings := append(le.AppendUint64([]byte{0, 0, 0, 0, 0, 1}, mode), 6, 3, 's', 't', 'd', 4)
		settings = append(append(le.AppendUint16(settings, collation), 0, 0, 0, 0), more[:min(len(more), 999)]...)
		body := le.AppendUint16(append(make([]byte, 8), byte(len(schema)), 0, 0), uint16(len(settings)))
		s, err := ParseStatement(queryEvent, slices.Concat(body, settings, []byte(schema+"\x00"+text)))
		if err != nil || string(s.Schema) != schema || string(s.Text) != text || s.SQLMode != mode || s.Collation != int(collation) {
			t.Errorf("got %+v, %v", s, err)
		}
	})
}
