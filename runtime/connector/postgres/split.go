package postgres

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/rowsync/terraform-provider-rowsync/runtime/connector"
)

// Tests lower these.
var (
	chunkBytes int64 = 48 << 20
	// From resumableChunks on, a table is split by key. That reads more slowly than by page, but survives a restart.
	resumableChunks int64 = 20
)

// pageParts cuts chunks of pages smaller than the 16 MiB of buffers that a COPY gets. Past that the target writes each
// page out as it goes, waits for its log, and reads the page back for the indexes.
const pageParts = 4

// orderedKinds can bound a chunk, which is stored as JSON text.
var orderedKinds = []connector.Kind{
	connector.Int, connector.Decimal, connector.Text, connector.UUID, connector.Date, connector.Timestamp, connector.Instant,
}

func (s *snapshot) Split(ctx context.Context, table *connector.Table) ([]connector.Chunk, error) {
	stored := s.layouts[table.TableName]
	var bytes, pages int64
	for _, st := range stored {
		bytes, pages = bytes+st.Bytes, pages+st.Pages
	}
	count := (bytes + chunkBytes - 1) / chunkBytes
	if count < 2 || pages == 0 || slices.ContainsFunc(stored, func(st storage) bool { return st.Foreign }) {
		return []connector.Chunk{{}}, nil
	}
	if count >= resumableChunks && len(table.Key) > 0 {
		chunks, err := s.splitByKey(ctx, table, count, pages)
		// A first key column with few values gives too few chunks.
		if err != nil || int64(len(chunks)) > count/4 {
			return chunks, err
		}
	}
	count *= pageParts
	return splitByPage(stored, (pages+count-1)/count), nil
}

// splitByPage returns ranges of about so many pages in all. A range covers those pages of every partition, so the
// partitions are read through their parent, with its privileges.
func splitByPage(stored layout, size int64) (chunks []connector.Chunk) {
	for from := int64(0); ; {
		var longer, end int64
		for _, st := range stored {
			longer, end = longer+either[int64](st.Pages > from, 1, 0), max(end, st.Pages)
		}
		to := from + max(size/longer, 1)
		if to >= end {
			return append(chunks, connector.Chunk{Physical: fmt.Sprintf("%d-", from)})
		}
		chunks = append(chunks, connector.Chunk{Physical: fmt.Sprintf("%d-%d", from, to)})
		from = to
	}
}

// splitByKey takes its bounds from a sample of pages, so skewed keys give even chunks.
func (s *snapshot) splitByKey(ctx context.Context, table *connector.Table, count, pages int64) ([]connector.Chunk, error) {
	key := table.Columns[table.Column(table.Key[0])]
	path, err := s.db.findPath(ctx, table, table.Places(table.Key[:1]), false)
	if err != nil || path.lead < 0 || !key.NotNull || !slices.Contains(orderedKinds, key.Type.Kind) || columnInfoOf(key).Base != "" {
		return nil, err
	}
	const pagesPerChunk = 40
	percent := strconv.FormatFloat(min(100, 100*float64(pagesPerChunk*count)/float64(pages)), 'f', -1, 64)
	sql := fmt.Sprintf(`SELECT DISTINCT k FROM (SELECT DISTINCT ON (tile) k, tile FROM (
		SELECT %[1]s AS k, ntile(%d) OVER (ORDER BY %[1]s) AS tile FROM %[3]s t TABLESAMPLE SYSTEM (%s)) sample
		ORDER BY tile, k) firsts WHERE tile > 1 ORDER BY k`, "t."+gen.Quote(key.Name), count, only(table), percent)

	chunks := []connector.Chunk{{}}
	err = s.within(ctx, table, func(reader *session, _ *error) error {
		reader.queue(sql, reply{row: func(values [][]byte) error {
			bound, err := canonical(key.Type.Kind, string(values[0]))
			chunks[len(chunks)-1].To = &bound
			chunks = append(chunks, connector.Chunk{From: &bound})
			return err
		}})
		return nil
	})
	return chunks, err
}
