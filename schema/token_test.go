package schema_test

import (
	"encoding/hex"
	"math"
	"strings"
	"testing"

	"github.com/ebbdb/ebb/schema"
)

func unhex(t testing.TB, s string) []byte {
	t.Helper()
	b, err := hex.DecodeString(strings.ReplaceAll(s, " ", ""))
	if err != nil {
		t.Fatal(err)
	}
	return b
}

func TestTokensAreCassandras(t *testing.T) {
	const prefix, block = "707265666978", "000102030405060708090a0b0c0d0e0f"
	for key, want := range map[string]int64{
		"":         math.MinInt64,
		"00000001": -4069959284402364209,
		"00000080": -9081975895656599623,
		"313233":   -7468325962851647638,
		hex.EncodeToString([]byte("9223372036854775807")):           7162290910810015547,
		strings.Repeat("10", 8):                                     1446172840243228796,
		prefix + "00":                                               -5156414768376541762,
		prefix + block[:20]:                                         -2737291859101550625,
		strings.Repeat("fe", 8):                                     -8927430733708461935,
		strings.Repeat("00ff10fa99", 10):                            5837342703291459765,
		prefix + block + "c8":                                       -278181328349571586,
		prefix + block + "c8c9cacbcccdcecfd0":                       6241282934480161521,
		prefix + block + "c8c9cacbcccdcecfd0d1d2d3d4d5d6d7":         2294903531026336836,
		"0010 4327529fb645dd00b883ec39ae448bb8 00 0004 00066a6b 00": -9223371632693506265,
	} {
		if got := schema.Token(unhex(t, key)); got != want {
			t.Errorf("Token(%s) = %d, want %d", key, got, want)
		}
	}
}

func BenchmarkToken(b *testing.B) {
	key := []byte("sensor-004217")
	for b.Loop() {
		schema.Token(key)
	}
}
