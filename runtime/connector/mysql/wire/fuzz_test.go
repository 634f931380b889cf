package wire_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/rowsync/terraform-provider-rowsync/runtime/connector"
	"github.com/rowsync/terraform-provider-rowsync/runtime/connector/mysql/wire"
)

// FuzzSplit holds that a row comes back as go-mysql encodes it, and that a part of one is refused.
func FuzzSplit(f *testing.F) {
	f.Add("\xfb", uint16(251))
	f.Fuzz(func(t *testing.T, text string, padding uint16) {
		long := text + strings.Repeat("\xfe", int(padding))
		packet := slices.Concat(mysql.PutLengthEncodedString([]byte(text)), []byte{0xfb}, mysql.PutLengthEncodedString([]byte(long)))
		row := make(connector.Row, 3)
		if err := wire.Split(packet, row); err != nil || !slices.Equal(row, connector.Row{connector.Of(text), {}, connector.Of(long)}) {
			t.Errorf("got %.99v, %v", row, err)
		}
		if wire.Split(packet[:len(packet)-1], row) == nil {
			t.Error("a row that is cut short was accepted")
		}
	})
}

// FuzzErrors holds that the value in a server's error never reaches its text.
func FuzzErrors(f *testing.F) {
	f.Add("' for key '", "' for column '")
	f.Add("' for column `", "")
	f.Fuzz(func(t *testing.T, before, after string) {
		value := before + "SECRET" + after
		for _, packet := range []string{
			"\xff\x26\x04#23000Duplicate entry '" + value + "' for key 't.PRIMARY'",
			"\xff\x56\x05#HY000Incorrect integer value: '" + value + "' for column 'n' at row 1",
		} {
			if err := wire.PacketError([]byte(packet)); strings.Contains(err.Error(), "SECRET") || connector.ClassOf(err) == connector.Fatal {
				t.Errorf("got %v", err)
			}
		}
	})
}
