//! Finds a node for one allocation, in the cluster as the plan so far leaves it.

use std::collections::{BTreeSet, HashMap};

use fastrand::Rng;
use model::{AllocId, AllocStatus, Allocation, Desired, Grant, JobKind, Node, NodeId, Stamps};

use crate::Input;
use crate::candidates::{Candidates, Deck};
use crate::cluster::{Cluster, Member};
use crate::failure::{Rejection, Tally};
use crate::needs::Needs;
use crate::ports::Allocator;
use crate::ranking::{Ranking, Traits};
use crate::spread::Spread;
use crate::usage::Usage;

/// How many fitting nodes are compared for one allocation.
const SAMPLE: usize = 8;
/// Beyond this many, full nodes count towards the sample, so that a filling cluster costs no more.
const LEAST_SAMPLE: usize = 2;

pub(crate) struct Spot {
    pub(crate) node: NodeId,
    pub(crate) grant: Grant,
}

impl Spot {
    /// A new allocation of the newest version, here.
    pub(crate) fn allocation(
        self,
        input: &Input,
        rng: &mut Rng,
        needs: &Needs,
        ordinal: u32,
        previous: Option<&Allocation>,
    ) -> Allocation {
        Allocation {
            id: AllocId::from_bits(rng.u128(..)),
            eval_id: input.eval_id,
            job_id: input.job.job.id.clone(),
            job_index: input.job.index,
            group: needs.group.name.clone(),
            ordinal,
            node_id: self.node,
            grant: self.grant,
            desired: Desired::Run,
            no_shutdown_delay: false,
            force_reschedule: false,
            previous: previous.map(|previous| previous.id),
            next: None,
            reschedulings: Vec::new(),
            trial: None,
            is_migrant: input.job.job.kind == JobKind::Service && previous.is_some_and(is_moving),
            absent_since: None,
            status: AllocStatus::default(),
            stamps: Stamps::default(),
        }
    }
}

/// A migration goes on until one of its allocations has been judged.
fn is_moving(previous: &Allocation) -> bool {
    previous.is_migrating() || (previous.is_migrant && previous.status.health.is_none())
}

#[derive(Clone)]
pub(crate) struct Placer<'a> {
    cluster: &'a Cluster,
    static_numbers: &'a BTreeSet<u16>,
    /// Copies, of only the nodes that the plan touches.
    touched: HashMap<NodeId, Usage>,
    spread: Spread,
    rng: Rng,
}

impl<'a> Placer<'a> {
    /// `spread` counts those of the job's live allocations that the plan has not stopped.
    pub(crate) fn new(
        cluster: &'a Cluster,
        static_numbers: &'a BTreeSet<u16>,
        spread: Spread,
        rng: Rng,
    ) -> Self {
        Self { cluster, static_numbers, touched: HashMap::new(), spread, rng }
    }

    pub(crate) fn take(&mut self, needs: &Needs, allocation: &Allocation) {
        self.usage_mut(allocation.node_id).take(allocation);
        if let Some(member) = self.cluster.member(allocation.node_id) {
            self.spread.add(needs, &member.node);
        }
    }

    /// Undoes [`Self::take`].
    pub(crate) fn release(&mut self, needs: &Needs, allocation: &Allocation) {
        self.release_grant(allocation);
        if let Some(member) = self.cluster.member(allocation.node_id) {
            self.spread.remove(needs, &member.node);
        }
    }

    pub(crate) fn release_grant(&mut self, allocation: &Allocation) {
        self.usage_mut(allocation.node_id).release(allocation);
    }

    pub(crate) fn try_node(&mut self, needs: &Needs, node: NodeId) -> Option<Spot> {
        self.fit(needs, self.cluster.member(node)?).ok()
    }

    pub(crate) fn fit(&mut self, needs: &Needs, member: &Member) -> Result<Spot, Rejection> {
        self.score(needs, member).and_then(|_| self.grant(needs, &member.node))
    }

    /// For the replacement of an allocation that has been released from `home`. It stays there if
    /// it fits, unless the group's preferences favour another node and its disk is not sticky.
    pub(crate) fn search_from(
        &mut self,
        needs: &Needs,
        candidates: &mut Candidates,
        home: NodeId,
    ) -> Option<Spot> {
        let stays = self.try_node(needs, home);
        let is_bound = !needs.has_preferences() || needs.group.disk_handover.keeps_files();
        if is_bound && stays.is_some() {
            return stays;
        }
        let found = self.search(needs, candidates, &[]);
        let (Some(other), Some(ranking)) = (&found, &mut candidates.ranking) else {
            return stays.or(found);
        };
        let score = |node| {
            let traits = Traits::of(needs, &self.cluster.member(node)?.node);
            Some(ranking.score(needs, &self.spread, &traits))
        };
        if stays.is_some() && score(home) >= score(other.node) {
            return stays;
        }
        ranking.rescore(needs, &self.spread);
        found
    }

    /// The node that has the files of `previous`, if the group's disk is sticky and it fits there.
    pub(crate) fn try_sticky(
        &mut self,
        needs: &Needs,
        previous: Option<&Allocation>,
    ) -> Option<Spot> {
        let previous = previous.filter(|_| needs.group.disk_handover.keeps_files())?;
        self.try_node(needs, previous.node_id)
    }

    /// The best of a sample of the most preferred nodes that fit. A node in `avoid` is taken only
    /// when no other fits.
    pub(crate) fn search(
        &mut self,
        needs: &Needs,
        candidates: &mut Candidates,
        avoid: &[NodeId],
    ) -> Option<Spot> {
        let Candidates { deck, ranking, rejections } = candidates;
        if !needs.has_preferences() {
            return self.search_deck(needs, deck, rejections, avoid);
        }
        let ranking = ranking.get_or_insert_with(|| {
            Ranking::new(needs, self.cluster, &self.spread, rejections, &mut deck.rng)
        });
        let (mut with_room, mut best) = (Vec::new(), None);
        while let Some((score, tier)) = ranking.pop(needs, &self.spread) {
            let Some(spot) = self.search_deck(needs, ranking.deck(tier), rejections, avoid) else {
                continue;
            };
            with_room.push((score, tier));
            if !avoid.contains(&spot.node) {
                best = Some(spot);
                break;
            }
            best.get_or_insert(spot);
        }
        ranking.put_back(with_room);
        best
    }

    fn search_deck(
        &mut self,
        needs: &Needs,
        deck: &mut Deck,
        rejections: &mut Tally,
        avoid: &[NodeId],
    ) -> Option<Spot> {
        loop {
            // Ports cost the most to work out, so only the winner's are.
            let (place, node) = self.best_of_sample(needs, deck, rejections, avoid)?;
            match self.grant(needs, node) {
                Ok(spot) => return Some(spot),
                Err(rejection) => {
                    deck.discard(place);
                    rejections.record(rejection);
                }
            }
        }
    }

    fn best_of_sample(
        &self,
        needs: &Needs,
        deck: &mut Deck,
        rejections: &mut Tally,
        avoid: &[NodeId],
    ) -> Option<(usize, &'a Node)> {
        let mut best = None;
        let (mut place, mut full) = (0, 0);
        while place < SAMPLE.saturating_sub(full).max(LEAST_SAMPLE) + avoid.len()
            && let Some(position) = deck.draw(place)
        {
            let member = &self.cluster.members()[position];
            match self.score(needs, member) {
                Ok(score) => {
                    let rank = (!avoid.contains(&member.node.id), score);
                    if best.is_none_or(|(best, _)| rank > best) {
                        best = Some((rank, (place, &*member.node)));
                    }
                    place += 1;
                }
                Err(rejection) => {
                    full += usize::from(matches!(rejection, Rejection::Exhausted(_)));
                    deck.discard(place);
                    rejections.record(rejection);
                }
            }
        }
        best.map(|(_, found)| found)
    }

    /// Higher for a fuller node, and lower for one that already runs the group.
    fn score(&self, needs: &Needs, member: &Member) -> Result<f64, Rejection> {
        let node = &member.node;
        needs.suits(member)?;
        self.spread.admits(needs, node)?;
        let room = needs.room_left(node, self.usage(node.id))?;
        // Best fit: 1 when CPU and memory are both used up, 0 when both are idle. The powers
        // favour using them up evenly, since one that is left over alone is wasted.
        let fit = room.iter().map(|free| (10.0 - 10f64.powf(*free)) / 18.0).sum();
        Ok(match self.spread.siblings(needs, node) {
            0 => fit,
            siblings => (fit - f64::from(siblings + 1) / f64::from(needs.rules.count)) / 2.0,
        })
    }

    fn grant(&mut self, needs: &Needs, node: &Node) -> Result<Spot, Rejection> {
        let mut rng = self.rng.fork();
        let allocator = Allocator {
            node,
            usage: self.usage(node.id),
            network: &needs.group.network,
            static_numbers: self.static_numbers,
            // One that the cluster does not know is of this very plan.
            job_of: &|id| self.cluster.job_of(id).unwrap_or(&needs.spec.replace.job_id),
        };
        let size = needs.size_on(node);
        let grant = Grant {
            cpu_mhz: size.cpu_mhz,
            memory_mb: size.memory_mb,
            disk_mb: size.disk_mb,
            cores: needs.choose_cores(node, allocator.usage),
            bridge_address: needs.uses_bridge(),
            ports: allocator.assign(&mut rng)?,
        };
        Ok(Spot { node: node.id, grant })
    }

    fn usage(&self, node: NodeId) -> &Usage {
        self.touched.get(&node).unwrap_or_else(|| self.cluster.usage(node))
    }

    fn usage_mut(&mut self, node: NodeId) -> &mut Usage {
        self.touched.entry(node).or_insert_with(|| self.cluster.usage(node).clone())
    }
}
