//! Arithmetic on address prefixes.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use num_bigint::BigInt;

use super::{Arguments, Function, MANY, function};
use crate::problem::{Problem, Result};
use crate::value::Value;

pub(super) const FUNCTIONS: &[Function] = &[
    function("cidrhost", 2..=2, cidrhost),
    function("cidrnetmask", 1..=1, cidrnetmask),
    function("cidrsubnet", 3..=3, cidrsubnet),
    function("cidrsubnets", 1..=MANY, cidrsubnets),
];

struct Prefix {
    first: BigInt,
    /// Of an address: 32 or 128.
    bits: usize,
    host_bits: usize,
}

fn power_of_two(exponent: usize) -> BigInt {
    BigInt::from(1) << exponent
}

impl Prefix {
    fn parse(text: &str) -> Option<Self> {
        let (address, length) = text.split_once('/')?;
        let (address, bits) = match address.parse().ok()? {
            IpAddr::V4(address) => (BigInt::from(address.to_bits()), 32_usize),
            IpAddr::V6(address) => (BigInt::from(address.to_bits()), 128),
        };
        let host_bits = bits.checked_sub(length.parse().ok()?)?;
        Some(Self { first: address >> host_bits << host_bits, bits, host_bits })
    }

    fn argument(arguments: &Arguments) -> Result<Self> {
        arguments.get(0, |value| {
            Self::parse(&value.to_text()?)
                .ok_or_else(|| value.is_not("a prefix such as \"10.0.0.0/16\""))
        })
    }

    fn show(&self, address: BigInt) -> String {
        match u32::try_from(&address) {
            Ok(short) if self.bits == 32 => Ipv4Addr::from_bits(short).to_string(),
            _ => Ipv6Addr::from_bits(address.try_into().unwrap_or_default()).to_string(),
        }
    }

    fn address(&self, offset: &BigInt) -> Result<String> {
        if *offset < BigInt::ZERO || *offset >= power_of_two(self.host_bits) {
            return Err(Problem::new("that lies outside the prefix"));
        }
        Ok(self.show(&self.first + offset))
    }

    /// The host bits that remain once the prefix is `extra` bits longer.
    fn narrowed(&self, extra: usize) -> Result<usize> {
        let too_many = || Problem::new(format!("the prefix cannot be made {extra} bits longer"));
        self.host_bits.checked_sub(extra).ok_or_else(too_many)
    }

    fn subnet(&self, offset: &BigInt, host_bits: usize) -> Result<Value> {
        Ok(format!("{}/{}", self.address(offset)?, self.bits - host_bits).into())
    }
}

fn integer(arguments: &Arguments, index: usize) -> Result<BigInt> {
    arguments.get(index, |value| {
        value.to_number()?.to_integer().ok_or_else(|| value.is_not("a whole number"))
    })
}

/// A negative number counts back from the end.
fn cidrhost(arguments: &Arguments) -> Result<Value> {
    let (prefix, number) = (Prefix::argument(arguments)?, integer(arguments, 1)?);
    let offset =
        if number < BigInt::ZERO { number + power_of_two(prefix.host_bits) } else { number };
    Ok(prefix.address(&offset)?.into())
}

fn cidrnetmask(arguments: &Arguments) -> Result<Value> {
    let prefix = Prefix::argument(arguments)?;
    Ok(prefix.show(power_of_two(prefix.bits) - power_of_two(prefix.host_bits)).into())
}

fn cidrsubnet(arguments: &Arguments) -> Result<Value> {
    let prefix = Prefix::argument(arguments)?;
    let host_bits = prefix.narrowed(arguments.count(1)?)?;
    prefix.subnet(&(integer(arguments, 2)? << host_bits), host_bits)
}

fn cidrsubnets(arguments: &Arguments) -> Result<Value> {
    let prefix = Prefix::argument(arguments)?;
    let (mut subnets, mut free) = (Vec::new(), BigInt::ZERO);
    for extra in arguments.each(1, Arguments::count)? {
        if extra == 0 {
            return Err(Problem::new(
                "each subnet must be at least one bit longer than the prefix",
            ));
        }
        let host_bits = prefix.narrowed(extra)?;
        let aligned = (free + power_of_two(host_bits) - 1) >> host_bits << host_bits;
        subnets.push(prefix.subnet(&aligned, host_bits)?);
        free = aligned + power_of_two(host_bits);
    }
    Ok(Value::list(subnets))
}
