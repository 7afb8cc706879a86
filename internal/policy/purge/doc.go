// Package purge decides what may leave the disk, and when it must. It does no I/O.
//
// To add or change a rule:
//
//   - What may be dropped, and what must wait, is in safety.go, under the invariant that it must keep.
//   - When work starts, and by when it must be done, is in deadline.go.
//   - What the manifest records about a file, for both to go by, is in file.go.
//
// A stamp is the timestamp and expiry of a cell, a row marker or a deletion. A mortal stamp is a
// deletion, or has a TTL and so acts as a deletion once it expires. Its death is the second of the
// deletion or the expiry. All times but timestamps are Unix seconds.
package purge
