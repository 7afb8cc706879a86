package plugins

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/hashicorp/go-plugin"
)

const checksumFile = "SHA256SUMS"

// readChecksums returns the pins in dir by file name, or nil if it has none.
func readChecksums(dir string) (map[string]string, error) {
	path := filepath.Join(dir, checksumFile)
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	sums := map[string]string{}
	for i, line := range strings.Split(string(text), "\n") {
		if line = strings.TrimSpace(line); line == "" {
			continue
		}
		sum, name, ok := strings.Cut(line, " ")
		if !ok {
			return nil, fmt.Errorf("%s, line %d: want a checksum and a file name", path, i+1)
		}
		sums[filepath.Base(strings.TrimLeft(name, " *"))] = sum
	}
	return sums, nil
}

// pin returns the check to make before each start of the named executable, or
// nil if nothing is pinned. A SecureConfig serves only once.
func (c config) pin(name string) (*plugin.SecureConfig, error) {
	if c.checksums == nil {
		return nil, nil
	}
	text, ok := c.checksums[name]
	if !ok {
		return nil, errors.New("checksums are pinned, and it has none")
	}
	sum, err := hex.DecodeString(text)
	if err != nil || len(sum) != sha256.Size {
		return nil, fmt.Errorf("its pinned checksum %q is not a SHA-256 in hex", text)
	}
	return &plugin.SecureConfig{Checksum: sum, Hash: sha256.New()}, nil
}
