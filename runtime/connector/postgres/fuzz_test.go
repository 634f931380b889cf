package postgres

import (
	"bytes"
	"encoding/hex"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/rowsync/terraform-provider-rowsync/internal/api"
	"github.com/rowsync/terraform-provider-rowsync/internal/testenv"
	"github.com/rowsync/terraform-provider-rowsync/runtime/connector"
)

// FuzzTuple holds that the decoder gives the values of any tuple that pglogrepl takes for one, and refuses a part of it.
func FuzzTuple(f *testing.F) {
	f.Add("text", []byte{0, 255}, uint8(0))
	f.Add("", []byte{}, uint8(5))
	table := &connector.Table{Columns: make([]connector.Column, 2)}
	shape := &shapeMap{subscribed: &subscribed{table: table}, columns: []mappedColumn{{kind: connector.Text}, {place: 1, kind: connector.Bytes}}}
	f.Fuzz(func(t *testing.T, text string, data []byte, kinds uint8) {
		message, want := []byte{0, 2}, connector.Row{connector.Of(text), connector.Of(string(data))}
		for i, printed := range []string{text, `\x` + hex.EncodeToString(data)} {
			kind := "tnu"[kinds%3]
			if message, kinds = append(message, kind), kinds/3; kind == 't' {
				message = append(appendInt(message, len(printed), 4), printed...)
			} else {
				want[i] = connector.Value{State: either(kind == 'n', connector.Null, connector.Unchanged)}
			}
		}
		if n, err := new(pglogrepl.TupleData).Decode(message); err != nil || n != len(message) {
			t.Fatalf("the message is not a tuple: %v", err)
		}
		if got, err := new(decoder).tuple(&cursor{data: message}, shape, false); !slices.Equal(got, want) {
			t.Errorf("got %v, %v; want %v", got, err, want)
		}
		if _, err := new(decoder).tuple(&cursor{data: message[:len(message)-1]}, shape, false); err == nil {
			t.Error("a message that is cut short was accepted")
		}
	})
}

func FuzzLSN(f *testing.F) {
	f.Add("0/16b3748")
	f.Fuzz(func(t *testing.T, text string) {
		if at, ok := parseLSN(text); ok {
			if want, err := pglogrepl.ParseLSN(text); err != nil || at != want || string(positionOf(at)) != want.String() {
				t.Errorf("got %s; want %s, %v", positionOf(at), want, err)
			}
		}
	})
}

// FuzzCopyRow holds that no value can end its field or line, and that undoing the escapes gives it back.
func FuzzCopyRow(f *testing.F) {
	f.Add("\\N\t\\.\r\n", "\x00\\")
	columns := []connector.Column{{Type: connector.Type{Kind: connector.Text}}, {}, {Type: connector.Type{Kind: connector.Bytes}}}
	unescape := strings.NewReplacer(`\\`, `\`, `\t`, "\t", `\n`, "\n", `\r`, "\r", `\000`, "\x00", `\`, "<unknown escape>")
	f.Fuzz(func(t *testing.T, text, data string) {
		line, err := appendCopyRow(nil, columns, connector.Row{connector.Of(text), {}, connector.Of(data)})
		fields := strings.Split(strings.TrimSuffix(string(line), "\n"), "\t")
		if err != nil || bytes.IndexAny(line, "\r\n\x00") != len(line)-1 || len(fields) != 3 {
			t.Fatalf("the line is %q, %v", line, err)
		}
		if back, _ := canonical(connector.Bytes, unescape.Replace(fields[2])); unescape.Replace(fields[0]) != text || fields[1] != `\N` || back != data {
			t.Errorf("the fields are %q", fields)
		}
	})
}

// FuzzArrays holds that pgx reads from the binary parameters the values that went in.
func FuzzArrays(f *testing.F) {
	f.Add("é", int64(-1), int64(-63e15))
	types := pgtype.NewMap()
	f.Fuzz(func(t *testing.T, text string, n, micros int64) {
		moment := time.UnixMicro(micros).UTC()
		if moment.Year() < -4712 || moment.Year() > 294000 {
			return
		}
		checkArray(t, types, textCodec, text, text)
		checkArray(t, types, codecs["int8"], strconv.FormatInt(n, 10), n)
		checkArray(t, types, codecs["timestamp"], connector.Type{Kind: connector.Timestamp}.FormatTime(moment), moment)
	})
}

func checkArray[T any](t *testing.T, types *pgtype.Map, c codec, text string, want T) {
	data, err := parameter{codec: c}.appendArray(nil, []connector.Row{{{}}, {connector.Of(text)}})
	testenv.Must(t, err)
	var got []*T
	testenv.Must(t, types.Scan(c.arrayOID, pgtype.BinaryFormatCode, data, &got))
	if !reflect.DeepEqual(got, []*T{nil, &want}) {
		t.Errorf("%q does not arrive as %v", text, want)
	}
}

// FuzzLabels holds that a label which is not known never passes for one, alone or in an array.
func FuzzLabels(f *testing.F) {
	f.Add("a", "b c")
	f.Add(`a\\b`, `a\b`)
	f.Add("a", "{a}")
	types := pgtype.NewMap()
	f.Fuzz(func(t *testing.T, known, fresh string) {
		if known == fresh || !utf8.ValidString(known) || !utf8.ValidString(fresh) {
			return
		}
		array, err := types.Encode(pgtype.TextArrayOID, pgtype.TextFormatCode, []string{fresh}, nil)
		testenv.Must(t, err)
		column := mappedColumn{kind: connector.Enum, labels: map[string]bool{known: true}}
		if !column.knows(known) || column.knows(fresh) {
			t.Errorf("%q passes for %q", fresh, known)
		}
		if column.kind = connector.Other; !column.labels[string(array)] && column.knows(string(array)) {
			t.Errorf("%s passes for an array of %q", array, known)
		}
	})
}

// FuzzListBound holds that the filter of a list partition passes its values and no other.
func FuzzListBound(f *testing.F) {
	f.Add("it's, NULL)", "NULL", "x")
	table := &connector.Table{Columns: []connector.Column{{Type: connector.Type{Kind: connector.Text}}}}
	f.Fuzz(func(t *testing.T, a, b, other string) {
		if !utf8.ValidString(a) || !utf8.ValidString(b) {
			return
		}
		filter := boundFilter(table.Columns[0].Type, 0, "FOR VALUES IN ("+quoteSimply(a)+", "+quoteSimply(b)+")")
		if !reflect.DeepEqual(filter, connector.Filter{{{Op: api.OpIn, Values: []string{a, b}}}}) ||
			filter.Match(table, connector.Row{connector.Of(other)}) != (other == a || other == b) {
			t.Errorf("the filter is %+v", filter)
		}
	})
}
