use sennight_rules::Random;

#[derive(Clone)]
pub struct Dice(pub Random);

impl Dice {
    /// Each part of a run has a stream of its own, so a change to one does not reshuffle the others.
    pub fn new(seed: u64, stream: u64) -> Self {
        Self(Random::seeded(seed << 8 | stream))
    }

    pub fn up_to(&self, most: i64) -> i64 {
        self.0.up_to(most)
    }

    pub fn percent(&self, chance: i64) -> bool {
        self.up_to(99) < chance
    }

    pub fn pick<T: Copy>(&self, choices: &[T]) -> T {
        choices[self.up_to(choices.len() as i64 - 1) as usize]
    }
}
