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
		line = strings.TrimSpace(line)
		if line == "" {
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

// checkPin returns why an executable may not be started, if checksums are pinned.
func (c config) checkPin(path string) error {
	if c.checksums == nil {
		return nil
	}
	text, ok := c.checksums[filepath.Base(path)]
	if !ok {
		return errors.New("checksums are pinned, and it has none")
	}
	sum, err := hex.DecodeString(text)
	if err != nil || len(sum) != sha256.Size {
		return fmt.Errorf("its pinned checksum %q is not a SHA-256 in hex", text)
	}
	pin := plugin.SecureConfig{Checksum: sum, Hash: sha256.New()}
	matches, err := pin.Check(path)
	if err == nil && !matches {
		return plugin.ErrChecksumsDoNotMatch
	}
	return err
}
