//! A script that the node runs inside a task.

use drivers::Finished;

use crate::harness::{BOTH, Node};

fn a_script_gets_no_input_and_gives_its_code_and_the_start_of_its_output(node: &mut Node) {
    for kind in BOTH {
        let task = node.task(kind, "echo ahoy > local/note; echo ready; exec sleep 600");
        let run = node.start_until_ready(&task);
        let script = "cat - local/note; head -c 1000000 /dev/zero; exit 2";
        let command = ("sh".to_owned(), vec!["-c".to_owned(), script.to_owned()]);
        let finished = node.runtime.block_on(async {
            node.drivers().exec(&run, task, command, false).await.unwrap().finish(6).await
        });
        assert_eq!(finished, Finished { code: Some(2), output: b"ahoy\n\0".to_vec() });
        run.stop(model::Signal::KILL, std::time::Duration::ZERO);
        node.wait(&run);
    }
}

crate::stories![a_script_gets_no_input_and_gives_its_code_and_the_start_of_its_output];
