package commit

import "github.com/ebbdb/ebb/internal/store/commitlog"

// VerifyLog reads the log back from the disk. No segment is deleted meanwhile.
func (p *Pipeline) VerifyLog(visit commitlog.Visitor) error {
	p.trimming.Lock()
	defer p.trimming.Unlock()
	return p.log.Verify(visit)
}
