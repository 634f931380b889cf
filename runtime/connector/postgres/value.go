package postgres

import (
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/rowsync/terraform-provider-rowsync/runtime/connector"
)

// canonical turns the server's text into a kind's canonical form. Most kinds are in it already.
func canonical(kind connector.Kind, text string) (string, error) {
	switch kind {
	case connector.Bool:
		if strings.HasPrefix(text, "t") {
			return "1", nil
		}
		return "0", nil
	case connector.Bytes:
		digits, ok := strings.CutPrefix(text, `\x`)
		data, err := hex.DecodeString(digits)
		if !ok || err != nil {
			return "", errors.New("the server sent a bytea value that is not in hex format")
		}
		return string(data), nil
	case connector.Instant:
		if before, ok := strings.CutSuffix(text, "+00 BC"); ok {
			return before + " BC", nil
		}
		return strings.TrimSuffix(text, "+00"), nil
	default:
		return text, nil
	}
}

// codec sends canonical values as parameters, in the binary format of a built-in type.
type codec struct {
	oid, arrayOID uint32
	put           func(buf []byte, text string) ([]byte, bool)
}

// textCodec serves every type without a codec of its own, through a cast on the server.
var textCodec = codec{25, 1009, putText}

// verbatim reports whether the codec sends a value's own bytes.
func (c codec) verbatim() bool { return c.oid == textCodec.oid || c.oid == codecs["bytea"].oid }

var codecs = map[string]codec{
	"bool":        {16, 1000, putBool},
	"bytea":       {17, 1001, putText},
	"int2":        {21, 1005, putInt(16)},
	"int4":        {23, 1007, putInt(32)},
	"int8":        {20, 1016, putInt(64)},
	"timestamp":   {1114, 1115, putTimestamp},
	"timestamptz": {1184, 1185, putTimestamp},
	"uuid":        {2950, 2951, putUUID},
}

func putText(buf []byte, text string) ([]byte, bool) { return append(buf, text...), true }

func putBool(buf []byte, text string) ([]byte, bool) {
	if text == "1" {
		return append(buf, 1), true
	}
	return append(buf, 0), text == "0"
}

func putInt(bits int) func([]byte, string) ([]byte, bool) {
	return func(buf []byte, text string) ([]byte, bool) {
		n, err := strconv.ParseInt(text, 10, bits)
		return appendInt(buf, n, bits/8), err == nil
	}
}

// appendInt appends the low bytes of a number, big-endian.
func appendInt[T int | int64](buf []byte, n T, size int) []byte {
	var all [8]byte
	binary.BigEndian.PutUint64(all[:], uint64(n))
	return append(buf, all[8-size:]...)
}

func putUUID(buf []byte, text string) ([]byte, bool) {
	var digits [32]byte
	if len(text) != 36 {
		return buf, false
	}
	n := 0
	for _, group := range [...]string{text[:8], text[9:13], text[14:18], text[19:23], text[24:]} {
		n += copy(digits[n:], group)
	}
	buf, err := hex.AppendDecode(buf, digits[:])
	return buf, err == nil
}

// epoch is the server's zero of time, 2000-01-01, in Unix seconds.
const epoch = 946684800

// putTimestamp parses by hand, as the time package knows neither years of more than four digits nor BC.
func putTimestamp(buf []byte, text string) ([]byte, bool) {
	switch text {
	case "infinity":
		return appendInt(buf, int64(math.MaxInt64), 8), true
	case "-infinity":
		return appendInt(buf, int64(math.MinInt64), 8), true
	}
	text, bc := strings.CutSuffix(text, " BC")
	const separators = "-- ::."
	var parts [len(separators) + 1]int
	part, digits := 0, 0
	for i := range len(text) {
		switch c := text[i]; {
		case c >= '0' && c <= '9' && digits < 6:
			parts[part] = parts[part]*10 + int(c-'0')
			digits++
		case part < len(separators) && c == separators[part] && digits > 0:
			part, digits = part+1, 0
		default:
			return buf, false
		}
	}
	for ; digits < 6; digits++ {
		parts[6] *= 10
	}
	year := parts[0]
	if bc {
		year = 1 - year
	}
	t := time.Date(year, time.Month(parts[1]), parts[2], parts[3], parts[4], parts[5], 0, time.UTC)
	y, month, day := t.Date()
	ok := parts[0] > 0 && y == year && year > -4714 && year <= 294276 && int(month) == parts[1] && day == parts[2] &&
		parts[4] < 60 && parts[5] < 60
	return appendInt(buf, (t.Unix()-epoch)*1e6+int64(parts[6]), 8), ok
}

// parameter is one column of the rows or the keys of a statement.
type parameter struct {
	codec
	place int
	key   bool
	name  string
}

func (p parameter) append(buf []byte, value connector.Value) ([]byte, error) {
	buf, ok := p.put(buf, value.Text)
	if !ok || value.State != connector.Present {
		return buf, badValue(p.name, value)
	}
	return buf, nil
}

func badValue(column string, value connector.Value) error {
	if !value.Known() {
		return &connector.Error{Err: fmt.Errorf("the value of column %s is not known", column)}
	}
	return &connector.Error{
		Class: connector.Refused, Code: "22P02",
		Err: fmt.Errorf("a value is not valid for the type of column %s, or is out of its range", column),
	}
}

func appendArrayHeader(buf []byte, element uint32, length int) []byte {
	for _, header := range [...]int{1, 0, int(element), length, 1} {
		buf = appendInt(buf, header, 4)
	}
	return buf
}

// appendArray appends the column's values as a one-dimensional array.
func (p parameter) appendArray(buf []byte, rows []connector.Row) (_ []byte, err error) {
	buf = appendArrayHeader(buf, p.oid, len(rows))
	for _, row := range rows {
		buf = append(buf, 0xff, 0xff, 0xff, 0xff)
		if row[p.place].State == connector.Null {
			continue
		}
		start := len(buf)
		if buf, err = p.append(buf, row[p.place]); err != nil {
			return buf, err
		}
		appendInt(buf[:start-4], len(buf)-start, 4)
	}
	return buf, nil
}

// copyEscapes spells the bytes that COPY's text format escapes.
var copyEscapes = [256]string{'\\': `\\`, '\t': `\t`, '\n': `\n`, '\r': `\r`, 0: `\000`}

// appendCopyRow appends a line of COPY's text format.
func appendCopyRow(buf []byte, columns []connector.Column, row connector.Row) ([]byte, error) {
	for i, value := range row {
		if i > 0 {
			buf = append(buf, '\t')
		}
		switch {
		case value.State == connector.Null:
			buf = append(buf, `\N`...)
		case value.State != connector.Present:
			return buf, badValue(columns[i].Name, value)
		case columns[i].Type.Kind == connector.Bytes:
			buf = hex.AppendEncode(append(buf, `\\x`...), []byte(value.Text))
		default:
			text, start := value.Text, 0
			for j := range len(text) {
				if escape := copyEscapes[text[j]]; escape != "" {
					buf = append(append(buf, text[start:j]...), escape...)
					start = j + 1
				}
			}
			buf = append(buf, text[start:]...)
		}
	}
	return append(buf, '\n'), nil
}
