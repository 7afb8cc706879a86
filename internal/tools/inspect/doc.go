// Package inspect looks into a database's files without opening it, and so works on a damaged one.
// It never changes them. [Dump] prints one file, and [Salvage] copies all that is readable.
package inspect
