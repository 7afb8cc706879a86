// Package schema describes keyspaces, tables and types, and holds every rule about them.
//
// Definitions are plain data that round-trip through encoding/json. Treat them as immutable: a
// [Schema] is changed only by [Schema.Apply], which returns a new one and shares what it left alone.
//
// Values are in Cassandra's serialized form, as version 4 of its native protocol carries them.
// A nil slice is null; an empty one is a zero-length value, which is not null.
//
// # Adding a column type
//
// A type starts here, and the layers above only spell it:
//
//  1. In type.go, add a [Kind] after the last one, since their numbers are promised. Give it a name
//     in kindNames and, if its values have one length, a size in kindSizes. Make [Kind.IsScalar]
//     accept it if it takes no parameters.
//  2. In value.go, say in Type.validate which bytes are a value of it. [Type.Validate] accepts any
//     value of a kind's fixed size without asking, so if some are invalid, exempt it as TimeUUID is.
//  3. In ordered.go, say in appendScalar and decoder.value how it sorts, unless that is as its bytes
//     do. docs/formats/keys.md records the encoding.
//  4. In mask.go, give it a defaultValue, unless zeros will do.
//  5. Add its typed column to the root package, in scalars.go, and to the table in docs/embedding.md.
//  6. For CQL, parse, print and convert it in cql/internal/value. List it in literalKinds in
//     cql/internal/term/compile.go, or no literal can have the type. Give it its id in the native
//     protocol in cql/server/reply.go.
//  7. Generate its values in internal/testkit/schematest, which feeds the property tests.
//
// # Adding a table option
//
//  1. In options.go, add a field to [Options], its default to [DefaultOptions], and its check to
//     Options.checkNumbers or Options.normalize. A table that was stored without the field reads
//     it as zero, so zero must pass the check and mean the old behaviour. Tag it omitempty, so that
//     the files of tables without it keep their bytes.
//  2. Read it where it takes effect, from the table's definition. ebb.Configure can set it at once;
//     a function of its own goes in the root package's tableoption.go.
//  3. For CQL, add it to optionsOf in cql/internal/ddl/options.go, which both parses and describes
//     options, and to the table of options in docs/cql.md. Show zero as "", so that DESCRIBE prints
//     an old table as before. If Cassandra has the option, drivers look for it in cql/server/system.go.
//
// Both add exported names, which docs/compatibility.md says how to record.
package schema
