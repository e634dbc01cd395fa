//! The holder's whole file system: one program, written out here so that it needs no registry, no
//! library and no compiler, and takes a few pages of memory.
//!
//! It joins the network namespace at [`NAMESPACE`], drops its capabilities, and runs its arguments.
//! If it has none, or they cannot be run, it sleeps. On failure it exits with the error's number.

pub(super) const PROGRAM: &str = "/bowline-holder";
pub(super) const NAMESPACE: &str = "/bowline-network";

/// Each ends where the path of the namespace begins.
#[rustfmt::skip]
const X86_64: &[&[u8]] = &[
    b"\x48\x89\xe3",                 // mov rbx, rsp
    b"\x48\x8d\x3d\x60\0\0\0",       // lea rdi, [path]
    b"\xbe\0\0\x08\0",               // mov esi, O_CLOEXEC
    b"\xb8\x02\0\0\0\x0f\x05",       // open
    b"\x89\xc7",                     // mov edi, eax
    b"\xbe\0\0\0\x40",               // mov esi, CLONE_NEWNET
    b"\xb8\x34\x01\0\0\x0f\x05",     // setns
    b"\x85\xc0\x75\x37",             // test eax, eax; jnz fail
    b"\x50\x50\x50\x48\x89\xe6",     // push rax, three times; mov rsi, rsp
    b"\x68\x22\x05\x08\x20",         // push _LINUX_CAPABILITY_VERSION_3
    b"\x48\x89\xe7",                 // mov rdi, rsp
    b"\xb8\x7e\0\0\0\x0f\x05",       // capset
    b"\x85\xc0\x75\x1e",             // test eax, eax; jnz fail
    b"\x48\x8d\x73\x10",             // lea rsi, [rbx + 16]
    b"\x48\x8b\x3e",                 // mov rdi, [rsi]
    b"\x48\x8b\x03",                 // mov rax, [rbx]
    b"\x48\x8d\x14\xc6",             // lea rdx, [rsi + 8 * rax]
    b"\xb8\x3b\0\0\0\x0f\x05",       // execve
    b"\xb8\x22\0\0\0\x0f\x05",       // sleep: pause
    b"\xeb\xf7",                     // jmp sleep
    b"\xf7\xd8\x89\xc7",             // fail: neg eax; mov edi, eax
    b"\xb8\x3c\0\0\0\x0f\x05",       // exit
];

#[rustfmt::skip]
const AARCH64: &[&[u8]] = &[
    b"\xf3\x03\x00\x91",                 // mov x19, sp
    b"\x60\x0c\x80\x92",                 // mov x0, AT_FDCWD
    b"\xe1\x03\x00\x10",                 // adr x1, path
    b"\x02\x01\xa0\xd2",                 // mov x2, O_CLOEXEC
    b"\x08\x07\x80\xd2\x01\x00\x00\xd4", // openat
    b"\x01\x00\xa8\xd2",                 // mov x1, CLONE_NEWNET
    b"\x88\x21\x80\xd2\x01\x00\x00\xd4", // setns
    b"\xa0\x02\x00\xb5",                 // cbnz x0, fail
    b"\xff\x7f\xbe\xa9",                 // stp xzr, xzr, [sp, -32]!
    b"\x42\xa4\x80\xd2\x02\x01\xa4\xf2", // mov x2, _LINUX_CAPABILITY_VERSION_3
    b"\xff\x0b\x01\xa9",                 // stp xzr, x2, [sp, 16]
    b"\xe0\x63\x00\x91",                 // add x0, sp, 24
    b"\xe1\x03\x00\x91",                 // mov x1, sp
    b"\x68\x0b\x80\xd2\x01\x00\x00\xd4", // capset
    b"\x80\x01\x00\xb5",                 // cbnz x0, fail
    b"\x61\x42\x00\x91",                 // add x1, x19, 16
    b"\x20\x00\x40\xf9",                 // ldr x0, [x1]
    b"\x62\x02\x40\xf9",                 // ldr x2, [x19]
    b"\x22\x0c\x02\x8b",                 // add x2, x1, x2, lsl 3
    b"\xa8\x1b\x80\xd2\x01\x00\x00\xd4", // execve
    b"\xe0\x03\x00\x91",                 // sleep: mov x0, sp
    b"\x01\x01\x80\xd2",                 // mov x1, 8
    b"\xa8\x10\x80\xd2\x01\x00\x00\xd4", // rt_sigsuspend
    b"\xfc\xff\xff\x17",                 // b sleep
    b"\xe0\x03\x00\xcb",                 // fail: neg x0, x0
    b"\xa8\x0b\x80\xd2\x01\x00\x00\xd4", // exit
];

/// A tar archive of the program. `None` on a processor that it is not written for.
pub(super) fn archive() -> Option<Vec<u8>> {
    let (machine, code) = match std::env::consts::ARCH {
        "x86_64" => (62, X86_64),
        "aarch64" => (183, AARCH64),
        _ => return None,
    };
    let program = executable(machine, &[&code.concat(), NAMESPACE.as_bytes(), b"\0"].concat());
    let (mut archive, mut header) = (tar::Builder::new(Vec::new()), tar::Header::new_ustar());
    header.set_size(program.len() as u64);
    header.set_mode(0o555);
    archive.append_data(&mut header, &PROGRAM[1..], &program[..]).ok()?;
    archive.into_inner().ok()
}

/// An ELF file with one segment, which is all of it.
fn executable(machine: u16, code: &[u8]) -> Vec<u8> {
    const BASE: u64 = 0x40_0000;
    const HEADER: u16 = 64;
    const SEGMENT: u16 = 56;
    let headers = u64::from(HEADER + SEGMENT);
    let size = headers + code.len() as u64;
    let (is_executable, is_loaded, read_and_run) = (2, 1, 5);
    let mut file = b"\x7fELF\x02\x01\x01\0\0\0\0\0\0\0\0\0".to_vec();
    file.extend([is_executable, machine, 1, 0].map(u16::to_le_bytes).concat());
    file.extend([BASE + headers, HEADER.into(), 0].map(u64::to_le_bytes).concat());
    file.extend([0, 0, HEADER, SEGMENT, 1, 0, 0, 0].map(u16::to_le_bytes).concat());
    file.extend([is_loaded, read_and_run].map(u32::to_le_bytes).concat());
    file.extend([0, BASE, BASE, size, size, 0x1_0000].map(u64::to_le_bytes).concat());
    file.extend(code);
    file
}
