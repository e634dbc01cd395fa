//! Reading and replacing the whole store.

use model::Timestamp;

use super::Leader;
use crate::KEY_RECORD;
use crate::cipher::Cipher;
use crate::decide::Refusal;
use crate::snapshot::Snapshot;

impl Leader {
    pub(crate) fn snapshot(&mut self) -> Result<Snapshot, store::Error> {
        let mut records = self.store.load()?;
        records.retain(|(key, _)| key != KEY_RECORD);
        Ok(Snapshot { index: self.store.index(), cipher: Cipher::clone(&self.cipher), records })
    }

    /// Ends the term, so that the next loads what was restored.
    pub(crate) fn restore(&mut self, mut snapshot: Snapshot) -> Result<(), Refusal> {
        let unfit = |why: String| Refusal::Invalid(format!("nothing was restored: {why}"));
        self.check_term()?;
        let epoch = self.decide(|state, _| state.cluster.map_or(0, |cluster| cluster.epoch));
        snapshot.begin_epoch(epoch, Timestamp::now()).map_err(unfit)?;
        let Snapshot { index, cipher, mut records } = snapshot;
        let kept = self.key_home.keep(&cipher.succeeding(&self.cipher));
        records.extend(kept.map_err(|error| unfit(error.to_string()))?);
        // Blocking queries wait for an index above the last that they saw.
        let index = index.max(self.store.index()).saturating_add(1);
        let replaced = self.store.replace(records, index);
        self.retire();
        Ok(replaced?)
    }
}
