package binlog

import (
	"math/bits"

	"github.com/rowsync/terraform-provider-rowsync/runtime/connector/mysql/wire"
)

// taggedGTID reads the first fields of a tagged GTID event, each of which follows its number. go-mysql's decoder
// panics at the commit ticket of group replication, and misreads numbers of nine bytes.
func (r *Reader) taggedGTID(in *wire.Cursor) GTID {
	const flagsField, uuidField, numberField, tagField = 0, 1, 2, 3
	field := func(number uint64) {
		if takeVarint(in) != number {
			in.Take(-1)
		}
	}
	for range 3 { // the version, the size, and the last field that a reader must know
		takeVarint(in)
	}
	field(flagsField)
	takeVarint(in)
	field(uuidField)
	var uuid [16]byte
	for i := range uuid {
		uuid[i] = byte(takeVarint(in))
	}
	field(numberField)
	number := takeVarint(in) >> 1 // the lowest bit is the sign
	field(tagField)
	return GTID{Source: r.source(uuid[:]) + ":" + string(in.Take(int(takeVarint(in)))), Number: number}
}

// takeVarint reads a number whose first byte ends in a one bit for each further byte.
func takeVarint(in *wire.Cursor) uint64 {
	first := in.Byte()
	more := bits.TrailingZeros8(^first)
	if more == 8 {
		return in.Uint(8)
	}
	return (in.Uint(more)<<8 | uint64(first)) >> (more + 1)
}
