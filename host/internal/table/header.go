package table

import "slices"

// maxTitleRows is how far down the header is looked for.
const maxTitleRows = 20

// findHeader returns the place of the header. What stands above it is a title.
func findHeader(rows []row) (int, error) {
	if len(rows) == 0 {
		return 0, problem(0, "is empty; a table has at least a header")
	}
	top := rows[:min(len(rows), maxTitleRows)]
	if at := headerBelowEmptyRow(top); at > 0 {
		return at, nil
	}
	at := slices.IndexFunc(top, func(r row) bool { return r.count(isFilled) > 1 })
	switch {
	case at < 0 && len(top) > 2 && followsEmptyRow(top, 1):
		return 0, problem(top[0].line, "this could be a title, or the header of the one column; remove the title, or the empty row below the header")
	case at > 0 && top[at].count(isNumber) > 0:
		return 0, problem(top[at].line, "this would be the header, but it holds numbers; name each column in the row above, or remove the title")
	}
	return max(at, 0), nil
}

// headerBelowEmptyRow finds the header under a title of several cells, such as "Limits, March". It
// returns 0 if there is no such title.
func headerBelowEmptyRow(top []row) int {
	widest := 0
	for at := 1; at < len(top); at++ {
		widest = max(widest, top[at-1].count(isFilled))
		if !followsEmptyRow(top, at) || top[at].count(isNumber) > 0 {
			continue
		}
		width := top[at].count(isFilled)
		headsNumbers := at == 1 && len(top) > 2 && top[2].count(isNumber) > 0
		if width > widest || (width == widest && width > 1 && headsNumbers) {
			return at
		}
	}
	return 0
}

func followsEmptyRow(rows []row, at int) bool { return rows[at].line > rows[at-1].line+1 }
