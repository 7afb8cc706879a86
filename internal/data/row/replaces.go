package row

import (
	"encoding/binary"

	"github.com/ebbdb/ebb/internal/base/wire"
)

// Replaces reports whether a well-formed encoded row leaves nothing of another when they are merged,
// given that its base has the greater timestamp. It knows only the usual case, of plain rows with
// the same columns, and otherwise says no.
func Replaces(newer, older []byte) bool {
	if !IsPlain(newer) || !IsPlain(older) || newer[0]&hasMarker < older[0]&hasMarker {
		return false
	}
	newer, older = plainCells(newer), plainCells(older)
	for len(newer) > 0 && len(older) > 0 {
		header, size := binary.Uvarint(newer)
		olderHeader, olderSize := binary.Uvarint(older)
		if header != olderHeader || header&hasPath != 0 {
			return false
		}
		_, newer = wire.Cut(newer[size:])
		_, older = wire.Cut(older[olderSize:])
	}
	return len(older) == 0
}

func plainCells(encoded []byte) []byte {
	if encoded[0]&hasMarker != 0 {
		return encoded[2:]
	}
	return encoded[1:]
}
