//! Finding the members nearest to a point, by looking ever further.

use super::filing::Filing;
use super::found::Found;
use super::grid::Member;
use super::metric::{Point, Radius};
use crate::storage::Entity;
use crate::storage::room::{self, Shortage};
use smallvec::SmallVec;

#[derive(Clone, Copy)]
struct Neighbour {
    distance: f64,
    entity: Entity,
}

impl Neighbour {
    /// The bits of floats that are not negative are in the order of their values.
    fn rank(&self) -> (u64, Entity) {
        (self.distance.to_bits(), self.entity)
    }
}

type Neighbours = SmallVec<[Neighbour; 48]>;

/// How many neighbours a search for `count` of them gathers, before it drops the farther ones.
fn room_for(count: usize) -> usize {
    2 * count + 16
}

/// Keeps the `count` nearest, in no set order, and returns the distance of the farthest of them.
fn keep_nearest(neighbours: &mut Neighbours, count: usize) -> f64 {
    neighbours.select_nth_unstable_by_key(count - 1, Neighbour::rank);
    neighbours.truncate(count);
    neighbours[count - 1].distance
}

impl Filing {
    /// Finds the `count` members nearest to any point, without `except`. They come nearest first,
    /// and of equals the lower id first.
    pub fn nearest(
        &self,
        centre: &Point,
        count: usize,
        except: Entity,
        found: &mut Found,
    ) -> Result<(), Shortage> {
        found.prepare(self.len())?;
        let (metric, count) = (self.metric(), count.min(self.len()));
        let Some(centre) = metric.reduce(centre).filter(|_| count > 0) else { return Ok(()) };
        let mut neighbours = Neighbours::new();
        if room_for(count) > neighbours.capacity() {
            room::ask(room_for(count) * size_of::<Neighbour>())?;
            neighbours.reserve_exact(room_for(count));
        }
        let mut reach = self.first_reach();
        loop {
            neighbours.clear();
            let mut radius = Radius::new(f64::INFINITY);
            let saw_all = self.for_each_around(&centre, reach, |&Member { position, entity }| {
                if metric.reaches(&centre, &position, &radius) && entity != except {
                    let distance = metric.distance(&centre, &position);
                    neighbours.push(Neighbour { distance, entity });
                    if neighbours.len() == room_for(count) {
                        radius = Radius::new(keep_nearest(&mut neighbours, count));
                    }
                }
            });
            let has_enough = neighbours.len() >= count;
            let farthest =
                if has_enough { keep_nearest(&mut neighbours, count) } else { f64::INFINITY };
            if farthest <= reach || saw_all {
                break;
            }
            reach = farthest.min(2.0 * reach);
        }
        neighbours.sort_unstable_by_key(Neighbour::rank);
        neighbours.iter().for_each(|neighbour| found.push(neighbour.entity));
        Ok(())
    }
}
