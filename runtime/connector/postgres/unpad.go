package postgres

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"io"
	"slices"

	"github.com/rowsync/terraform-provider-rowsync/runtime/connector"
)

// copyHeader is the length of the header of a binary COPY.
const copyHeader = 19

// unpadder takes the padding off the fixed text in a binary COPY, which the server sends a row at a time. The
// importer pads a value far faster than it counts its characters.
type unpadder struct {
	to     *bufio.Writer
	padded []bool
	begun  bool
}

func unpadding(to *bufio.Writer, query connector.Query) io.Writer {
	padded := make([]bool, len(query.Columns))
	for i, place := range query.Columns {
		t := &query.Table.Columns[place].Type
		padded[i] = t.Kind == connector.Text && t.Fixed
	}
	if !slices.Contains(padded, true) {
		return to
	}
	return &unpadder{to: to, padded: padded}
}

func (u *unpadder) Write(row []byte) (int, error) {
	// The bytes before done are written, and the next field starts at at.
	done, at := 0, either(u.begun, 0, copyHeader)+2
	u.begun = true
	for i := 0; i < len(u.padded) && at+4 <= len(row); i++ {
		start := at + 4
		at = start + max(0, int(int32(binary.BigEndian.Uint32(row[at:]))))
		if at > len(row) {
			return 0, errMalformed
		}
		if !u.padded[i] || at == start || row[at-1] != ' ' {
			continue
		}
		text := unpadded(row[start:at])
		// The buffer keeps its first error.
		_, _ = u.to.Write(row[done : start-4])
		_, _ = u.to.Write(binary.BigEndian.AppendUint32(u.to.AvailableBuffer(), uint32(len(text))))
		_, _ = u.to.Write(text)
		done = at
	}
	_, err := u.to.Write(row[done:])
	return len(row), err
}

func unpadded(text []byte) []byte {
	const blanks = "        "
	for len(text) >= len(blanks) && string(text[len(text)-len(blanks):]) == blanks {
		text = text[:len(text)-len(blanks)]
	}
	return bytes.TrimRight(text, " ")
}
