def find_order(db, order_id):
    return db.execute("SELECT * FROM orders WHERE id = " + order_id)


def refund(order):
    # TODO: refuse a second refund of the same order
    order.pay_back()
