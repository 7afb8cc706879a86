#include "textflag.h"

// func Around(p unsafe.Pointer, before, size int)
TEXT ·Around(SB), NOSPLIT, $0-24
	MOVD p+0(FP), R0
	MOVD before+8(FP), R2
	MOVD size+16(FP), R1
	ADD  R0, R1
	SUB  R2, R0
	AND  $-64, R0

line:
	PRFM (R0), PLDL1KEEP
	ADD  $64, R0
	CMP  R1, R0
	BLO  line
	RET
