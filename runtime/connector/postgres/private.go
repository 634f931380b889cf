package postgres

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"

	"github.com/rowsync/terraform-provider-rowsync/runtime/connector"
)

// tableInfo is a Table's Private part. It and the types below are a stored format.
type tableInfo struct {
	OID         uint32 `json:"oid,omitempty"`
	Partitioned bool   `json:"partitioned,omitempty"`
	// Fingerprint changes with every alteration of the table, and with some things that are none.
	Fingerprint string `json:"fingerprint,omitempty"`
	// Types is a digest of the columns' types.
	Types int64 `json:"types,omitempty"`
	// Slots counts the columns that the table ever had.
	Slots      int                  `json:"slots,omitempty"`
	Attributes map[string]attribute `json:"attributes,omitempty"`
	Key        []int                `json:"key,omitempty"`
	// Dropped names former columns, which older rows of the log still have.
	Dropped []string `json:"dropped,omitempty"`
	// Parts has the table itself and all its partitions.
	Parts []part `json:"parts,omitempty"`
	// Indexes and Checks have OIDs by name.
	Indexes map[string]uint32 `json:"indexes,omitempty"`
	Checks  map[string]uint32 `json:"checks,omitempty"`
	// Omitted says what Design left out, and why.
	Omitted []string `json:"omitted,omitempty"`
}

// attribute is what the catalog knows of a column, and the log does not say.
type attribute struct {
	Number int `json:"number"`
	// Version is the transaction that last changed the column's definition.
	Version  string `json:"version"`
	Type     uint32 `json:"type"`
	Modifier int32  `json:"modifier"`
	// FormerNames and FormerTypes let rows be read that were logged before an alteration.
	FormerNames []string `json:"former_names,omitempty"`
	FormerTypes []uint32 `json:"former_types,omitempty"`
}

// part is a member of a partition tree.
type part struct {
	OID    uint32 `json:"oid"`
	Parent uint32 `json:"parent,omitempty"`
	// Link is the transaction that attached the partition.
	Link string `json:"link,omitempty"`
	// Leaf parts hold rows, in a File that every rewrite replaces.
	Leaf  bool   `json:"leaf,omitempty"`
	File  uint32 `json:"file,omitempty"`
	Bound string `json:"bound,omitempty"`
	// By is the column that the parent is partitioned by, if that is a single plain column.
	By string `json:"by,omitempty"`
	// Late is set on a partition that existed before it was published, so that its first rows may not be in the log.
	Late bool `json:"late,omitempty"`
}

// rule is what an index or a check has beside its SQL.
type rule struct {
	NoInherit bool     `json:"no_inherit,omitempty"`
	Uses      []object `json:"uses,omitempty"`
}

// columnInfo is a Column's Private part. Columns of plain built-in types have none.
type columnInfo struct {
	// Base is the type under any domains, without modifier, where that is not built in.
	Base   string `json:"base,omitempty"`
	Domain bool   `json:"domain,omitempty"`
	// Operators is the schema of the type's equality operator, where that is not built in.
	Operators string `json:"operators,omitempty"`
	// Local is set where the binary form means something else on another server, or does not exist.
	Local bool `json:"local,omitempty"`
	// Infinite is set for intervals of servers that have infinite ones, whose binary form older servers misread.
	Infinite bool `json:"infinite,omitempty"`

	// Identity is ALWAYS or BY DEFAULT, and Options are those of its sequence.
	Identity string `json:"identity,omitempty"`
	Options  string `json:"options,omitempty"`
	Virtual  bool   `json:"virtual,omitempty"`
	// Sequence is what the default of a serial column draws on.
	Sequence string `json:"sequence,omitempty"`
	Owned    bool   `json:"owned,omitempty"`

	// These list what the type, the collation, and the default or generation expression need, in order of creation.
	TypeUses      []object `json:"type_uses,omitempty"`
	CollationUses []object `json:"collation_uses,omitempty"`
	ValueUses     []object `json:"value_uses,omitempty"`
	// Rules has, by their SQL, the indexes and checks that start with this column. A mapping keeps the column's
	// private part where it drops the table's, and it renames rules.
	Rules map[string]rule `json:"rules,omitempty"`
	// Origin is the described table's name, where the column uses any object.
	Origin connector.TableName `json:"origin,omitzero"`
}

// objects lists all that the column needs.
func (info columnInfo) objects() []object {
	all := slices.Concat(info.TypeUses, info.CollationUses, info.ValueUses)
	for _, sql := range slices.Sorted(maps.Keys(info.Rules)) {
		all = append(all, info.Rules[sql].Uses...)
	}
	return all
}

// ruleOf finds the rule of an index or a check.
func ruleOf(table *connector.Table, columns []string, sql string) rule {
	if len(columns) == 0 || table.Column(columns[0]) < 0 {
		return rule{}
	}
	return columnInfoOf(table.Columns[table.Column(columns[0])]).Rules[sql]
}

func infoOf(table *connector.Table) tableInfo         { return unpack[tableInfo](table.Private) }
func columnInfoOf(column connector.Column) columnInfo { return unpack[columnInfo](column.Private) }

// partitioned is asked for every statement, so it parses only what may say yes.
func partitioned(table *connector.Table) bool {
	return bytes.Contains(table.Private, []byte(`"partitioned"`)) && infoOf(table).Partitioned
}

// unpack gives the zero value where there is no private part.
func unpack[T any](private json.RawMessage) (value T) {
	if len(private) > 0 {
		_ = json.Unmarshal(private, &value) // written by pack
	}
	return value
}

func pack[T tableInfo | columnInfo | anchor](value T) json.RawMessage {
	data, _ := json.Marshal(value) // plain data cannot fail
	if string(data) == "{}" {
		return nil
	}
	return data
}

// baseType names a column's type without domain or modifier. A cast to it never cuts or rounds.
func baseType(column connector.Column) string {
	if base := columnInfoOf(column).Base; base != "" {
		return base
	}
	return gen.Quote(column.Type.Name)
}

func (info tableInfo) part(oid uint32) (part, bool) {
	for _, p := range info.Parts {
		if p.OID == oid {
			return p, true
		}
	}
	return part{}, false
}
