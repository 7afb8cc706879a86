package main

import (
	"archive/tar"
	"errors"
	"io"
	"os"

	"github.com/hashicorp/raft"
)

// backup is the directory of an Ebb backup, as a Raft snapshot.
type backup string

// Persist implements raft.FSMSnapshot.
func (b backup) Persist(sink raft.SnapshotSink) error {
	archive := tar.NewWriter(sink)
	if err := errors.Join(archive.AddFS(os.DirFS(string(b))), archive.Close()); err != nil {
		return errors.Join(err, sink.Cancel())
	}
	return sink.Close()
}

// Release implements raft.FSMSnapshot.
func (b backup) Release() { _ = os.RemoveAll(string(b)) } // If this fails, the next start removes it.

// extract unpacks what Persist wrote into a new directory.
func extract(r io.Reader, dir string) error {
	if err := os.Mkdir(dir, 0o700); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	for archive := tar.NewReader(r); ; {
		header, err := archive.Next()
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
		case header.Typeflag == tar.TypeDir:
			err = root.Mkdir(header.Name, 0o700)
		default:
			err = extractFile(archive, root, header.Name)
		}
		if err != nil {
			return err
		}
	}
}

func extractFile(r io.Reader, root *os.Root, name string) error {
	f, err := root.Create(name)
	if err != nil {
		return err
	}
	_, err = io.Copy(f, r)
	return errors.Join(err, f.Sync(), f.Close())
}
