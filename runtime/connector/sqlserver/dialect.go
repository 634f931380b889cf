package sqlserver

import (
	"cmp"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/rowsync/terraform-provider-rowsync/runtime/connector"
	"github.com/rowsync/terraform-provider-rowsync/runtime/connector/sqlbase"
	"github.com/rowsync/terraform-provider-rowsync/runtime/connector/sqlgen"
)

// dialect implements sqlbase.Dialect. Values are sent as bigint, float, varbinary or nvarchar, and the server
// converts them with its own checks: the driver's bulk copy wraps integers, misscales decimals and ignores code
// pages, all in silence.
type dialect struct{}

func (dialect) Quote(name string) string { return "[" + strings.ReplaceAll(name, "]", "]]") + "]" }

// quoteText keeps a backslash before a line break, which would otherwise continue the line.
func quoteText(text string) string {
	return "N'" + strings.NewReplacer("'", "''", "\\\n", "\\\\\n\n", "\\\r\n", "\\\\\r\n\r\n").Replace(text) + "'"
}

func builder() *sqlgen.Builder { return &sqlgen.Builder{Dialect: dialect{}} }

// carrier returns the type in which values are sent.
func carrier(t connector.Type) string {
	switch t.Kind {
	case connector.Int, connector.Bool:
		return "bigint"
	case connector.Float:
		return "float"
	case connector.Bytes, connector.Geometry:
		return "varbinary"
	default:
		return "nvarchar"
	}
}

// carried returns a value as the driver takes it for the carrier. What is no number stays text, and is refused.
func carried(t connector.Type, text string) any {
	switch carrier(t) {
	case "bigint":
		if n, err := strconv.ParseInt(text, 10, 64); err == nil {
			return n
		}
	case "float":
		if f, err := strconv.ParseFloat(text, t.Size); err == nil {
			return f
		}
	case "varbinary":
		return swapSRID(t, append([]byte{}, text...))
	}
	return text
}

// swapSRID converts between the canonical byte order of a geometry's SRID and the server's.
func swapSRID(t connector.Type, value []byte) []byte {
	if t.Kind == connector.Geometry && len(value) >= 4 {
		slices.Reverse(value[:4])
	}
	return value
}

// convert turns a carried value into one of the type. Text and bytes are left to the assignment, which unlike
// CONVERT refuses to cut them.
func convert(t connector.Type, value string) string {
	switch {
	case t.Kind == connector.Geometry:
		return fmt.Sprintf("CASE WHEN %[2]s IS NOT NULL THEN %[1]s::STGeomFromWKB(SUBSTRING(%[2]s, 5, 2147483647), "+
			"CONVERT(int, SUBSTRING(%[2]s, 1, 4))) END", t.Name, value)
	case t.Name == "xml":
		return "CONVERT(xml, " + value + ", 1)"
	case t.Kind == connector.Date || t.Kind == connector.Timestamp || t.Kind == connector.Instant:
		return "CONVERT(" + t.Native + ", " + value + ", 121)"
	case carrier(t) == "nvarchar" && t.Kind != connector.Text || t.Kind == connector.Float:
		return "CONVERT(" + t.Native + ", " + value + ")"
	}
	return value
}

func collated(t connector.Type, value string) string {
	return value + " COLLATE " + cmp.Or(t.Collation, "DATABASE_DEFAULT")
}

// comparand is convert for a key. Text takes the column's own type and collation, or the index would not serve.
func comparand(t connector.Type, value string) string {
	switch {
	case hasCodePage(t) && t.Size > 0:
		return "CONVERT(varchar(8000), " + collated(t, value) + ")"
	case t.Kind == connector.Text:
		return collated(t, value)
	}
	return convert(t, value)
}

func bind(b *sqlgen.Builder, t connector.Type, text string) string {
	return "@p" + strconv.Itoa(b.Bind(carried(t, text)))
}

func (dialect) Value(b *sqlgen.Builder, t connector.Type, text string) string {
	if t.Kind == connector.Timestamp { // datetime would round the value
		return "CONVERT(datetime2, " + bind(b, t, text) + ", 121)"
	}
	return convert(t, bind(b, t, text))
}

func (dialect) Key(b *sqlgen.Builder, t connector.Type, text string) string {
	return comparand(t, bind(b, t, text))
}

// Exact ends text and bytes with a mark, since the server pads the shorter of two before it compares them.
func (d dialect) Exact(t connector.Type, expr string) string {
	switch t.Kind {
	case connector.Text, connector.UUID, connector.JSON, connector.Other:
		return "(" + asText(t, expr) + " + NCHAR(0)) COLLATE " + exactCollation
	case connector.Bytes, connector.Geometry:
		return "(CONVERT(varbinary(max), " + expr + ") + 0x01)"
	case connector.Timestamp:
		if t.Name == "datetime" { // its 1/300 seconds are read as thousandths
			return "CONVERT(datetime2(3), " + expr + ")"
		}
	default:
	}
	return expr
}

func asText(t connector.Type, expr string) string {
	if expr = "CONVERT(nvarchar(max), " + expr + ")"; t.Fixed {
		return "RTRIM(" + expr + ")"
	} else if t.Kind == connector.UUID {
		return "LOWER(" + expr + ")"
	}
	return expr
}

func (dialect) Like(b *sqlgen.Builder, t connector.Type, column, pattern string) string {
	value := bind(b, connector.Type{Kind: connector.Text}, sqlbase.LikePattern(pattern, "%_["))
	return asText(t, column) + " COLLATE " + exactCollation + " LIKE " + value + ` ESCAPE '\'`
}

func (dialect) Literal(t connector.Type, text string) string {
	switch value := carried(t, text).(type) {
	case int64:
		return text
	case []byte:
		return convert(t, "0x"+hex.EncodeToString(value))
	}
	return convert(t, quoteText(text))
}

// Field reads national text as its UTF-16 bytes, since the driver turns half a surrogate pair into U+FFFD.
func (d dialect) Field(t connector.Type, column string) (value, probe string) {
	switch _, known := d.Type(t.Native, ""); {
	case !known:
		return "", ""
	case t.Kind == connector.UUID:
		return "LOWER(CONVERT(char(36), " + column + "))", ""
	case t.Kind == connector.Geometry:
		return "CONVERT(binary(4), " + column + ".STSrid) + " + column + ".AsBinaryZM()", ""
	case t.Kind == connector.JSON || t.Kind == connector.Other:
		return "CONVERT(nvarchar(max), " + column + ")", ""
	case hasCodePage(t) && t.Size > 0: // the driver does not know every code page
		return "CONVERT(nvarchar(" + nationalSize(t.Size) + "), " + column + ")", ""
	case hasCodePage(t):
		return "CONVERT(nvarchar(max), " + column + ")", ""
	case t.Name == "ntext":
		return "CONVERT(varbinary(max), CONVERT(nvarchar(max), " + column + "))", ""
	case t.Kind == connector.Text && t.Size > 0:
		return "CONVERT(varbinary(8000), " + column + ")", ""
	case t.Kind == connector.Text:
		return "CONVERT(varbinary(max), " + column + ")", ""
	}
	return column, ""
}

func nationalSize(size int) string {
	if size > maxBytes/2 {
		return "max"
	}
	return strconv.Itoa(size)
}

var errHalfCharacter = errors.New("a value holds half of a UTF-16 character, which Unicode text cannot: " +
	"correct it at the source, then reload the table")

func decodeUTF16(raw []byte) (string, error) {
	text := make([]byte, 0, len(raw)/2)
	for len(raw) >= 2 {
		r := rune(binary.LittleEndian.Uint16(raw))
		if raw = raw[2:]; utf16.IsSurrogate(r) {
			if len(raw) < 2 {
				return "", errHalfCharacter
			}
			if r, raw = utf16.DecodeRune(r, rune(binary.LittleEndian.Uint16(raw))), raw[2:]; r == utf8.RuneError {
				return "", errHalfCharacter
			}
		}
		text = utf8.AppendRune(text, r)
	}
	if len(raw) > 0 {
		return "", errHalfCharacter
	}
	return string(text), nil
}

var layouts = map[connector.Kind]string{
	connector.Date: time.DateOnly, connector.Time: "15:04:05.999999999",
	connector.Timestamp: time.DateTime + ".999999999", connector.Instant: time.DateTime + ".999999999",
}

func (dialect) Decode(t connector.Type, value any) (string, error) {
	switch v := value.(type) {
	case time.Time: // the driver labels wall clocks as UTC
		layout, ok := layouts[t.Kind]
		if !ok {
			return "", errors.New("the server sent a time for a column that is not one")
		}
		return v.UTC().Format(layout), nil
	case float64:
		return strconv.FormatFloat(v, 'g', -1, cmp.Or(t.Size, 64)), nil
	case float32:
		return strconv.FormatFloat(float64(v), 'g', -1, 32), nil
	case []byte:
		if t.Kind == connector.Text {
			return decodeUTF16(v)
		}
		return string(swapSRID(t, v)), nil
	}
	return sqlbase.Text(value), nil
}

func (d dialect) Select(query connector.Query, fields, from string, conditions []string) string {
	if query.Limit > 0 {
		fields = fmt.Sprintf("TOP (%d) %s", query.Limit, fields)
	}
	if query.Lock {
		from += " WITH (UPDLOCK, ROWLOCK)"
	}
	return "SELECT " + fields + " FROM " + from + sqlbase.Where(conditions) + sqlbase.Order(d, query)
}
