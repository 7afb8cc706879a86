#include "textflag.h"

// func Near(p unsafe.Pointer, offset, size int)
TEXT ·Near(SB), NOSPLIT, $0-24
	MOVD p+0(FP), R0
	MOVD offset+8(FP), R2
	MOVD size+16(FP), R1
	ADD  R2, R0
	ADD  R0, R1
	AND  $-64, R0

line:
	PRFM (R0), PLDL1KEEP
	ADD  $64, R0
	CMP  R1, R0
	BLO  line
	RET
